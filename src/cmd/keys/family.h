/* The commands on keys of any type, and on whole databases. */
#pragma once

#include "exec/feature.h"

extern const feature keys_feature;

extern const command_spec key_commands[], copy_commands[], database_commands[], expiry_commands[], sort_commands[],
    dump_commands[];
