#include "server/wiring.h"

#include "client/slowlog.h"
#include "cmd/setup.h"
#include "exec/upkeep.h"
#include "os/child.h"
#include "persist/persist.h"
#include "repl/repl.h"
#include "script/script.h"
#include "server/commands.h"
#include "server/identity.h"

void wiring_setup(void) {
    connection_commands_setup();
    transaction_commands_setup();
    pubsub_commands_setup();
    key_commands_setup();
    copy_commands_setup();
    database_commands_setup();
    expiry_commands_setup();
    string_commands_setup();
    bit_commands_setup();
    hyperloglog_commands_setup();
    collection_commands_setup();
    sort_commands_setup();
    geo_commands_setup();
    stream_commands_setup();
    dump_commands_setup();
    admin_commands_setup();
    config_command_setup();
    debug_command_setup();
    info_command_setup();
    memory_command_setup();
    shutdown_command_setup();
    slowlog_setup();
    upkeep_setup();
    script_setup();
    persist_setup();
    repl_setup();
    persist_wire();
    child_on_start(identity_set_title);
}
