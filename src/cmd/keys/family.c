#include "cmd/keys/family.h"

#include "cmd/keys/migrate.h"
#include "cmd/keys/stream_arrival.h"

static void tick(void) {
    migrate_tick();
    stream_arrivals_tick();
}

const feature keys_feature = {
    COMMAND_TABLES(key_commands, copy_commands, database_commands, expiry_commands, sort_commands, dump_commands),
    .tick = tick,
};
