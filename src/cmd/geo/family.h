/* The geo commands. */
#pragma once

#include "exec/feature.h"

extern const feature geo_feature;

extern const command_spec geo_commands[], geo_search_commands[];
