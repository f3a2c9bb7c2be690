#include "cmd/strings/family.h"

#include "cmd/strings/string_condition.h"

const feature strings_feature = {
    COMMAND_TABLES(string_commands, string_condition_commands, increx_commands, lcs_commands, bit_commands,
                   hyperloglog_commands),
};
