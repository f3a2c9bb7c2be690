/* COMMAND: the command table as clients see it. */
#include "base/mem.h"
#include "cmd/admin/admin.h"

/* In the order of the CMD_* bits. */
static const char *const flag_names[] = {"write",  "readonly",        "denyoom", "admin", "pubsub",       "noscript",
                                         "random", "sort_for_script", "loading", "stale", "skip_monitor", "asking",
                                         "fast"};

static bool is_listed(const command *cmd) {
    if (!cmd || cmd->public_name.len == 0 || (cmd->spec.flags & CMD_UNLISTED)) return false;
    return settings.hello_enabled || !(cmd->spec.flags & CMD_OPTIONAL);
}

static void reply_description(reply *r, const command_spec *spec) {
    reply_array(r, 6);
    reply_text(r, spec->name);
    reply_int(r, spec->arity);
    unsigned flags = spec->flags & ((1U << countof(flag_names)) - 1);
    reply_set(r, (size_t)__builtin_popcount(flags) + (spec->find_keys != NULL));
    for (size_t bit = 0; bit < countof(flag_names); bit++) {
        if (flags & (1U << bit)) reply_status(r, slice_of(flag_names[bit]));
    }
    if (spec->find_keys) reply_status(r, SLICE("movablekeys"));
    reply_int(r, spec->keys.first);
    reply_int(r, spec->keys.last);
    reply_int(r, spec->keys.step);
}

static size_t listed_count(void) {
    size_t count = 0;
    for (size_t i = 0; i < command_count(); i++) count += is_listed(command_at(i));
    return count;
}

static void command_command(call *c) {
    if (c->argc > 1) {
        call_fail_subcommand(c);
        return;
    }
    reply_array(c->reply, listed_count());
    for (size_t i = 0; i < command_count(); i++) {
        if (is_listed(command_at(i))) reply_description(c->reply, &command_at(i)->spec);
    }
}

static void command_count_command(call *c) { reply_int(c->reply, (int64_t)listed_count()); }

static void command_info_command(call *c) {
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) {
        const command *cmd = command_find(c->argv[at]);
        if (is_listed(cmd)) {
            reply_description(c->reply, &cmd->spec);
        } else {
            reply_null(c->reply);
        }
    }
}

static bool check_key_request(call *c, const command *cmd, size_t argc) {
    if (!is_listed(cmd)) return call_fail(c, "ERR Invalid command specified");
    if (!cmd->spec.find_keys && cmd->spec.keys.first == 0) return call_fail(c, "ERR The command has no key arguments");
    return command_arity_fits(cmd, argc) || call_fail(c, "ERR Invalid number of arguments specified for command");
}

static void command_getkeys_command(call *c) {
    const slice *argv = c->argv + 2;
    size_t argc = c->argc - 2;
    const command *cmd = command_find(argv[0]);
    if (!check_key_request(c, cmd, argc)) return;
    size_t *positions = mem_realloc_array(NULL, argc, sizeof *positions);
    size_t count = command_key_positions(cmd, argv, argc, positions);
    if (count == 0) {
        call_fail(c, "ERR Invalid arguments specified for command");
    } else {
        reply_array(c->reply, count);
        for (size_t i = 0; i < count; i++) reply_bulk(c->reply, argv[positions[i]]);
    }
    mem_free(positions);
}

static const subcommand subcommands[] = {
    {"count", command_count_command, 2, 2, .help = "-- The number of commands. COMMAND alone describes them all."},
    {"info", command_info_command, 2, 0, .help = "[name ...] -- Arity, flags and key positions of these commands."},
    {"getkeys", command_getkeys_command, 3, 0, .help = "<command> [arg ...] -- The keys in that request."},
    {"help", call_reply_help, 2, 2, .help = NULL},
    {0}};

const command_spec introspection_commands[] = {
    {"command", command_command, 0, CMD_RANDOM | CMD_LOADING | CMD_STALE, .subcommands = subcommands}, {0}};
