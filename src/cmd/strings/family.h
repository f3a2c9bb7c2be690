/* The commands on strings: as text, as bits and as HyperLogLogs. */
#pragma once

#include "exec/feature.h"

extern const feature strings_feature;

extern const command_spec string_commands[], increx_commands[], lcs_commands[], bit_commands[], hyperloglog_commands[];
