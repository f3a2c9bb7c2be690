/* CONFIG. */
#include "config/config.h"
#include "exec/gates.h"
#include "server/commands.h"
#include "server/stats.h"

typedef struct {
    reply *reply;
    size_t count;
} listing;

static void add_pair(void *context, const char *name, slice value) {
    listing *found = context;
    reply_text(found->reply, name);
    reply_bulk(found->reply, value);
    found->count++;
}

static void config_get_command(call *c) {
    listing found = {c->reply, 0};
    reply_opening opening = reply_open(c->reply, SHAPE_MAP, 1);
    config_get(c->argv[2], add_pair, &found);
    reply_close(c->reply, opening, found.count);
}

static bool may_change(call *c) {
    return !gate_is_closed(GATE_LOADING) || call_fail(c, "ERR Only CONFIG GET is allowed during loading");
}

static void reply_outcome(call *c, bool done, buf *problem) {
    if (done) {
        reply_ok(c->reply);
    } else {
        reply_error_slice(c->reply, buf_slice(problem));
    }
    buf_free(problem);
}

static void config_set_command(call *c) {
    buf problem = {0};
    if (may_change(c)) reply_outcome(c, config_set(c->argv[2], c->argv[3], &problem), &problem);
}

static void config_rewrite_command(call *c) {
    buf problem = {0};
    if (may_change(c)) reply_outcome(c, config_rewrite(&problem), &problem);
}

static void config_resetstat_command(call *c) {
    if (!may_change(c)) return;
    stats_reset();
    reply_ok(c->reply);
}

void config_command_setup(void) {
    static const subcommand subcommands[] = {
        {"get", config_get_command, 3, 3, .help = "<pattern> -- The settings whose names match, with their values."},
        {"set", config_set_command, 4, 4, .help = "<name> <value> -- Change a setting."},
        {"resetstat", config_resetstat_command, 2, 2, .help = "-- Start INFO's counters again from zero."},
        {"rewrite", config_rewrite_command, 2, 2, .help = "-- Store the current settings in the configuration file."},
        {"help", call_reply_help, 2, 2, .help = NULL},
        {0}};
    static const command_spec commands[] = {
        {"config", NULL, -2, CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE, .subcommands = subcommands}, {0}};
    commands_register(commands);
}
