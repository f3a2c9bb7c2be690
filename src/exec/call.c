#include "exec/call.h"

bool call_fail(call *c, const char *error) {
    reply_error(c->reply, error);
    return false;
}

bool call_failf(call *c, const char *format, ...) {
    va_list args;
    va_start(args, format);
    reply_verrorf(c->reply, format, args);
    va_end(args);
    return false;
}

bool call_refuse_in_cluster(call *c, const char *what) {
    return settings.cluster_enabled && !call_is_replay(c) && !call_failf(c, "ERR %s", what);
}

bool call_fail_arity(call *c) { return call_failf(c, ERR_ARITY_FORMAT, command_name_in_errors(c->command)); }

static void add_in_capitals(buf *out, const char *name) {
    for (; *name; name++) buf_add_char(out, (char)(*name >= 'a' && *name <= 'z' ? *name - 'a' + 'A' : *name));
}

static void fail_subcommand(call *c, const char *ending) {
    buf name = {0};
    add_in_capitals(&name, c->command->top->spec.name);
    slice given = c->argc > 1 ? c->argv[1] : SLICE("");
    const command *cmd = c->command;
    const char *fault = "Unknown subcommand or wrong number of arguments for";
    if (cmd->after_5_0)
        fault = cmd == cmd->top ? "unknown subcommand" : "unknown subcommand or wrong number of arguments for";
    call_failf(c, "ERR %s '%.*s'. Try %s HELP%s", fault, SLICE_ARGS(given), buf_text(&name), ending);
    buf_free(&name);
}

void call_fail_subcommand(call *c) { fail_subcommand(c, "."); }
void call_fail_subcommand_unstopped(call *c) { fail_subcommand(c, ""); }

void call_reply_help(call *c) {
    reply_opening lines = reply_open(c->reply, SHAPE_ARRAY, 1);
    size_t count = 1;
    buf line = {0};
    add_in_capitals(&line, c->command->top->spec.name);
    buf_add_text(&line, " <subcommand> arg arg ... arg. Subcommands are:");
    reply_status(c->reply, buf_slice(&line));
    for (const command_spec *sub = c->command->top->spec.subcommands; sub->name; sub++) {
        if (!sub->help) continue;
        line.len = 0;
        add_in_capitals(&line, sub->name);
        buf_printf(&line, " %s", sub->help);
        reply_status(c->reply, buf_slice(&line));
        count++;
    }
    buf_free(&line);
    reply_close(c->reply, lines, count);
}

bool arg_int_or(call *c, size_t at, int64_t *value, const char *error) {
    return num_parse_i64(c->argv[at], value) || call_fail(c, error);
}

bool arg_double_or(call *c, size_t at, double *value, const char *error) {
    return num_parse_double(c->argv[at], value) || call_fail(c, error);
}

bool arg_int(call *c, size_t at, int64_t *value) { return arg_int_or(c, at, value, ERR_NOT_INTEGER); }
bool arg_double(call *c, size_t at, double *value) { return arg_double_or(c, at, value, ERR_NOT_FLOAT); }

bool arg_long_double(call *c, size_t at, long double *value) {
    return num_parse_long_double(c->argv[at], value) || call_fail(c, ERR_NOT_FLOAT);
}

void call_delete_emptied(call *c, object *o) {
    db_take(c->db, o);
    journal_changed(c->db, object_key(o), EVENT_GENERIC, "del", 0);
    object_free(o);
}

void call_keep_request_for(call *c, unsigned targets) {
    if (!(journal.open_targets & journal.allowed_targets & targets)) return;
    buf *effect = journal_begin_effect(c->db, targets);
    if (likely(c->raw.len)) {
        buf_add_slice(effect, c->raw);
    } else {
        resp_add_command(effect, c->argv, c->argc);
    }
}

void call_keep_request(call *c) { call_keep_request_for(c, TO_AOF | TO_REPLICAS); }
