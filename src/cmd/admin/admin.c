/* TIME, and the feature of this family. */
#include "cmd/admin/admin.h"

#include "base/clock.h"
#include "client/slowlog.h"

static void time_command(call *c) {
    int64_t now = clock_wall_us();
    reply_array(c->reply, 2);
    reply_bulk_int(c->reply, now / 1000000);
    reply_bulk_int(c->reply, now % 1000000);
}

static const command_spec commands[] = {
    {"time", time_command, 1, CMD_RANDOM | CMD_FAST | CMD_LATER_WITHOUT_DATA, "2.6.0", "@fast", NO_KEYS},
    {"lolwut", lolwut_command, -1, CMD_READONLY, "5.0.0", "@read @fast", NO_KEYS},
    {0},
};

const feature admin_feature = {
    COMMAND_TABLES(commands, introspection_commands, diagnostic_commands, hotkeys_commands),
    INFO_PARTS(LATER_INFO_PART("Hotkeys", hotkeys_add_info)),
    .setup = slowlog_setup,
};
