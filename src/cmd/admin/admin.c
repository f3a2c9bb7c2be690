/* TIME, and MODULE, which answers as on a 5.0 server that has none. */
#include "cmd/admin/admin.h"

#include "base/clock.h"
#include "base/log.h"
#include "client/slowlog.h"

static void time_command(call *c) {
    int64_t now = clock_wall_us();
    reply_array(c->reply, 2);
    reply_bulk_int(c->reply, now / 1000000);
    reply_bulk_int(c->reply, now % 1000000);
}

static void module_list(call *c) { reply_array(c->reply, 0); }
static void module_unload(call *c) { call_fail(c, "ERR Error unloading module: no such module with that name"); }

static void module_load(call *c) {
    log_warning("Module %.*s failed to load: this server does not support modules", SLICE_ARGS(c->argv[2]));
    call_fail(c, "ERR Error loading the extension. Please check the server logs.");
}

enum { MODULE_FLAGS = CMD_ADMIN | CMD_NOSCRIPT };
static const command_spec module_subcommands[] = {
    {"list", module_list, 2, MODULE_FLAGS, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- List the loaded modules: there are none."},
    {"load", module_load, -3, MODULE_FLAGS | CMD_RESTRICTED, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<path> [arg ...] -- Always fails: modules are not supported."},
    {"unload", module_unload, 3, MODULE_FLAGS | CMD_RESTRICTED, "4.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<name> -- Always fails: no module is loaded."},
    {"help", call_reply_help, 2, MODULE_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

static const command_spec commands[] = {
    {"time", time_command, 1, CMD_RANDOM | CMD_FAST, "2.6.0", "@fast", NO_KEYS},
    {"lolwut", lolwut_command, -1, CMD_READONLY, "5.0.0", "@read @fast", NO_KEYS},
    {"module", NULL, -2, MODULE_FLAGS, "4.0.0", "@slow", NO_KEYS, .subcommands = module_subcommands,
     .audience = &settings.enable_module_command},
    {0},
};

const feature admin_feature = {
    COMMAND_TABLES(commands, introspection_commands, diagnostic_commands),
    .setup = slowlog_setup,
};
