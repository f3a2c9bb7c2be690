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

static bool has_movable_keys(const command_spec *spec) {
    for (const key_spec *k = spec->keys; k < spec->keys + MAX_KEY_SPECS && k->access; k++) {
        if (k->counted || k->after || !k->start) return true;
    }
    return (spec->flags & CMD_SHOWN_MOVABLE) != 0;
}

/* The leading keys whose places are fixed, as one range. */
static struct shown_keys shown_keys_of(const command_spec *spec) {
    if (spec->shown_keys.given) return spec->shown_keys;
    struct shown_keys shown = {0};
    for (const key_spec *k = spec->keys; k < spec->keys + MAX_KEY_SPECS && k->start && !k->counted && !k->after; k++) {
        shown = (struct shown_keys){shown.first ? shown.first : k->start, k->last, k->step, true};
    }
    return shown;
}

static void reply_description(reply *r, const command_spec *spec) {
    reply_array(r, 6);
    reply_text(r, spec->name);
    reply_int(r, spec->arity);
    unsigned flags = spec->flags & ((1U << countof(flag_names)) - 1);
    reply_set(r, (size_t)__builtin_popcount(flags) + has_movable_keys(spec));
    for (size_t bit = 0; bit < countof(flag_names); bit++) {
        if (flags & (1U << bit)) reply_status(r, slice_of(flag_names[bit]));
    }
    if (has_movable_keys(spec)) reply_status(r, SLICE("movablekeys"));
    struct shown_keys shown = shown_keys_of(spec);
    reply_int(r, shown.first);
    reply_int(r, shown.last);
    reply_int(r, shown.step);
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
    if (!cmd || !is_listed(cmd->top)) return call_fail(c, "ERR Invalid command specified");
    if (!command_has_keys(cmd) && !cmd->spec.shown_keys.first)
        return call_fail(c, "ERR The command has no key arguments");
    return command_arity_fits(cmd, argc) || call_fail(c, "ERR Invalid number of arguments specified for command");
}

typedef struct {
    key_visitor visitor;
    size_t *positions, count;
} key_list;

static void list_key(key_visitor *visitor, size_t at, unsigned access) {
    (void)access;
    key_list *list = container_of(visitor, key_list, visitor);
    list->positions[list->count++] = at;
}

static void command_getkeys_command(call *c) {
    const slice *argv = c->argv + 2;
    size_t argc = c->argc - 2;
    const command *cmd = command_resolve(command_find(argv[0]), argv, argc);
    if (!check_key_request(c, cmd, argc)) return;
    key_list keys = {{list_key}, mem_realloc_array(NULL, argc, sizeof(size_t)), 0};
    command_visit_keys(cmd, argv, argc, &keys.visitor);
    /* 5.0 names the destination of ZUNIONSTORE and ZINTERSTORE last. */
    size_t turn = cmd->spec.keys[1].counted && !cmd->after_5_0;
    if (keys.count <= turn) {
        call_fail(c, "ERR Invalid arguments specified for command");
    } else {
        reply_array(c->reply, keys.count);
        for (size_t i = 0; i < keys.count; i++) reply_bulk(c->reply, argv[keys.positions[(i + turn) % keys.count]]);
    }
    mem_free(keys.positions);
}

enum { COMMAND_FLAGS = CMD_RANDOM | CMD_LOADING | CMD_STALE };
static const command_spec subcommands[] = {
    {"count", command_count_command, 2, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "-- The number of commands. COMMAND alone describes them all."},
    {"info", command_info_command, -2, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "[name ...] -- Arity, flags and key positions of these commands."},
    {"getkeys", command_getkeys_command, -3, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "<command> [arg ...] -- The keys in that request."},
    {"help", call_reply_help, 2, COMMAND_FLAGS, "5.0.0", "@slow @connection", NO_KEYS},
    {0},
};

const command_spec introspection_commands[] = {
    {"command", command_command, 0, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS, .subcommands = subcommands},
    {0},
};
