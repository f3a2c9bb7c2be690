#include "cmd/keys/family.h"

#include <locale.h>

#include "cmd/keys/migrate.h"

/* As in 5.0, SORT's ALPHA follows the environment's locale, and so does Lua's comparison of strings. */
static void setup(void) { setlocale(LC_COLLATE, ""); }

const feature keys_feature = {
    COMMAND_TABLES(key_commands, copy_commands, database_commands, expiry_commands, sort_commands, dump_commands),
    .setup = setup,
    .tick = migrate_tick,
};
