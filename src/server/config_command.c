/* CONFIG. */
#include "config/compat.h"
#include "config/config.h"
#include "exec/feature.h"
#include "exec/gates.h"
#include "server/commands.h"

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
    config_get_any(c->argv + 2, c->argc - 2, add_pair, &found);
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
    bool is_trusted = client_belongs_to(c->client, (audience)settings.enable_protected_configs);
    if (c->argc % 2 != 0 && compat_at_least(COMPAT_7_0)) {
        call_fail(c, ERR_SYNTAX);
    } else if (c->argc % 2 != 0) {
        call_fail_subcommand(c);
    } else if (may_change(c)) {
        reply_outcome(c, config_set(c->argv + 2, c->argc / 2 - 1, is_trusted, &problem), &problem);
    }
}

static void config_rewrite_command(call *c) {
    buf problem = {0};
    if (may_change(c)) reply_outcome(c, config_rewrite(&problem), &problem);
}

static void config_resetstat_command(call *c) {
    if (!may_change(c)) return;
    features_reset_stats();
    reply_ok(c->reply);
}

static void hide_passwords(slice *argv, size_t argc) {
    for (size_t i = 2; i + 1 < argc; i++) {
        if (config_is_secret(argv[i])) argv[++i] = SECRET_WORD;
    }
}

enum { CONFIG_FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };
static const command_spec subcommands[] = {
    {"get", config_get_command, -3, CONFIG_FLAGS, "2.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<pattern> [<pattern> ...] -- The settings whose names match, with their values."},
    {"set", config_set_command, -4, CONFIG_FLAGS, "2.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "<name> <value> [<name> <value> ...] -- Change all of these, or none."},
    {"resetstat", config_resetstat_command, 2, CONFIG_FLAGS, "2.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Start INFO's counters again from zero."},
    {"rewrite", config_rewrite_command, 2, CONFIG_FLAGS, "2.8.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Store the current settings in the configuration file."},
    {"help", call_reply_help, 2, CONFIG_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};
const command_spec config_commands[] = {
    {"config", NULL, -2, CONFIG_FLAGS, "2.0.0", "@slow", NO_KEYS, .subcommands = subcommands,
     .hide_secrets = hide_passwords},
    {0},
};
