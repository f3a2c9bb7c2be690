#include "cmd/keys/family.h"

#include "cmd/keys/migrate.h"

const feature keys_feature = {
    COMMAND_TABLES(key_commands, copy_commands, database_commands, expiry_commands, sort_commands, dump_commands),
    .tick = migrate_tick,
};
