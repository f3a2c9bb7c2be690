/* COMMAND: the command table as clients see it. */
#include "base/arena.h"
#include "base/glob.h"
#include "cmd/admin/admin.h"
#include "cmd/admin/command_views.h"
#include "config/compat.h"

static bool is_listed(const command *cmd) {
    if (!cmd || cmd->top->public_name.len == 0) return false;
    if (cmd->spec.flags & CMD_UNLISTED) return compat_at_least(COMPAT_7_0);
    return settings.hello_enabled || !(cmd->spec.flags & CMD_OPTIONAL);
}

static size_t listed_count(void) {
    size_t count = 0;
    for (size_t i = 0; i < command_count(); i++) count += is_listed(command_at(i));
    return count;
}

static void describe_all(call *c) {
    reply_array(c->reply, listed_count());
    for (size_t i = 0; i < command_count(); i++) {
        if (is_listed(command_at(i))) reply_command_info(c->reply, command_at(i));
    }
}

static void command_command(call *c) { (c->argc > 1 ? call_fail_subcommand : describe_all)(c); }
static void command_count_command(call *c) { reply_int(c->reply, (int64_t)listed_count()); }

static void command_info_command(call *c) {
    if (c->argc == 2 && compat_at_least(COMPAT_7_0)) {
        describe_all(c);
        return;
    }
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) {
        const command *cmd = (compat_at_least(COMPAT_7_0) ? command_find_full : command_find)(c->argv[at]);
        if (is_listed(cmd)) {
            reply_command_info(c->reply, cmd);
        } else {
            reply_null(c->reply);
        }
    }
}

static void command_docs_command(call *c) {
    reply_opening docs = reply_open(c->reply, SHAPE_MAP, 1);
    size_t count = 0;
    for (size_t i = 0; i < (c->argc > 2 ? c->argc - 2 : command_count()) && !c->reply->overflowed; i++) {
        const command *cmd = c->argc > 2 ? command_find_full(c->argv[2 + i]) : command_at(i);
        if (!is_listed(cmd)) continue;
        reply_text(c->reply, cmd->full_name);
        reply_command_docs(c->reply, cmd);
        count++;
    }
    reply_close(c->reply, docs, count);
}

/* Names are in lower case, and patterns may be in any. */
static bool passes_filter(const call *c, slice lowered, const command *cmd) {
    if (arg_is(c, 3, "module"))
        return cmd->spec.extension && cmd->spec.extension->module_name &&
               slice_equal(c->argv[4], slice_of(cmd->spec.extension->module_name));
    if (arg_is(c, 3, "aclcat")) return (cmd->categories & category_find(lowered)) != 0;
    if (arg_is(c, 3, "pattern")) return glob_match(lowered, slice_of(cmd->full_name));
    return c->argc == 2;
}

static void command_list_command(call *c) {
    bool is_filtered = c->argc == 5 && arg_is(c, 2, "filterby") &&
                       (arg_is(c, 3, "module") || arg_is(c, 3, "aclcat") || arg_is(c, 3, "pattern"));
    if (c->argc > 2 && !is_filtered) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    slice operand = c->argv[c->argc - 1];
    char *lowered = arena_alloc(operand.len);
    for (size_t i = 0; i < operand.len; i++) lowered[i] = ascii_lower(operand.ptr[i]);
    reply_opening names = reply_open(c->reply, SHAPE_ARRAY, 1);
    size_t count = 0;
    for (size_t i = 0; i < command_count(); i++) {
        const command *top = command_at(i), *last = top + (command_shows_subcommands(top) ? top->subcommand_count : 0);
        for (const command *row = top; is_listed(top) && row <= last; row++) {
            if (!passes_filter(c, (slice){lowered, operand.len}, row)) continue;
            reply_text(c->reply, row->full_name);
            count++;
        }
    }
    reply_close(c->reply, names, count);
}

static bool check_key_request(call *c, const command *cmd, size_t argc) {
    if (!cmd || !is_listed(cmd->top)) return call_fail(c, "ERR Invalid command specified");
    if (!(cmd->spec.keys[0].access & ~(unsigned)KEY_NOT_KEY) && !cmd->spec.shown_keys.first)
        return call_fail(c, "ERR The command has no key arguments");
    return command_arity_fits(cmd, argc) || call_fail(c, "ERR Invalid number of arguments specified for command");
}

typedef struct {
    size_t at;
    unsigned access;
} found_key;

typedef struct {
    key_visitor visitor;
    ARENA_LIST(found_key) keys;
} key_list;

static void list_key(key_visitor *visitor, size_t at, unsigned access) {
    arena_push(&container_of(visitor, key_list, visitor)->keys, (found_key){at, access});
}

static void reply_keys(call *c, bool with_access) {
    const slice *argv = c->argv + 2;
    size_t argc = c->argc - 2;
    const command *cmd = command_resolve(command_find(argv[0]), argv, argc);
    if (!check_key_request(c, cmd, argc)) return;
    key_list found = {.visitor = {list_key}};
    command_visit_keys(cmd, argv, argc, &found.visitor);
    bool as_in_5 = !with_access && !compat_at_least(COMPAT_7_0);
    /* 5.0 names the destination of ZUNIONSTORE and ZINTERSTORE last. */
    size_t count = found.keys.count, beside_counted = cmd->spec.keys[1].counted,
           turn = as_in_5 && beside_counted && !cmd->after_5_0;
    if (count <= beside_counted && (as_in_5 || !cmd->spec.declared_flags)) {
        call_fail(c, "ERR Invalid arguments specified for command");
        return;
    }
    reply_array(c->reply, count);
    for (size_t i = 0; i < count; i++) {
        found_key key = found.keys.items[(i + turn) % count];
        if (with_access) reply_array(c->reply, 2);
        reply_bulk(c->reply, argv[key.at]);
        if (with_access) reply_key_access(c->reply, key.access & ~(unsigned)(KEY_VARIABLE | KEY_INCOMPLETE));
    }
}

static void command_getkeys_command(call *c) { reply_keys(c, false); }
static void command_getkeysandflags_command(call *c) { reply_keys(c, true); }

enum { COMMAND_FLAGS = CMD_RANDOM | CMD_LOADING | CMD_STALE };
static const command_spec subcommands[] = {
    {"count", command_count_command, 2, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "-- The number of commands. COMMAND alone describes them all."},
    {"info", command_info_command, -2, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "[name ...] -- Arity, flags and key positions of these commands."},
    {"getkeys", command_getkeys_command, -3, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS,
     .help = "<command> [arg ...] -- The keys in that request."},
    {"getkeysandflags", command_getkeysandflags_command, -3, COMMAND_FLAGS, "7.0.0", "@slow @connection", NO_KEYS,
     .help = "<command> [arg ...] -- The keys in that request, and what it does to each."},
    {"docs", command_docs_command, -2, COMMAND_FLAGS, "7.0.0", "@slow @connection", NO_KEYS,
     .help = "[name ...] -- What these commands, or all, do and take."},
    {"list", command_list_command, -2, COMMAND_FLAGS, "7.0.0", "@slow @connection", NO_KEYS,
     .help = "[FILTERBY MODULE|ACLCAT|PATTERN <value>] -- The names of commands and subcommands."},
    {"help", call_reply_help, 2, COMMAND_FLAGS, "5.0.0", "@slow @connection", NO_KEYS},
    {0},
};

const command_spec introspection_commands[] = {
    {"command", command_command, 0, COMMAND_FLAGS, "2.8.13", "@slow @connection", NO_KEYS, .subcommands = subcommands},
    {0},
};
