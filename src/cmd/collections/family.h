/* The commands on lists, hashes, sets and sorted sets. */
#pragma once

#include "db/object.h"
#include "exec/feature.h"

extern const feature collections_feature;

extern const command_spec list_commands[], hash_commands[], hash_expiry_commands[], set_commands[],
    set_algebra_commands[], zset_commands[], zset_range_commands[], zset_algebra_commands[];
