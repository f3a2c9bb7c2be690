#include "cmd/strings/string_condition.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "cmd/strings/t_string.h"

enum { DIGEST_DIGITS = 16 };

typedef struct {
    char digits[DIGEST_DIGITS + 1];
} digest;

static digest digest_of(slice value) {
    digest d;
    snprintf(d.digits, sizeof d.digits, "%016" PRIx64, (uint64_t)XXH3_64bits(value.ptr, value.len));
    return d;
}

bool string_condition_named(const call *c, size_t at, string_condition *condition) {
    bool by_digest = arg_is(c, at, "ifdeq") || arg_is(c, at, "ifdne");
    if (at + 1 >= c->argc || !(by_digest || arg_is(c, at, "ifeq") || arg_is(c, at, "ifne"))) return false;
    *condition = (string_condition){by_digest, arg_is(c, at, "ifne") || arg_is(c, at, "ifdne"), at + 1};
    return true;
}

bool string_condition_check(call *c, const string_condition *condition, const object *o, bool *holds) {
    slice operand = c->argv[condition->at];
    if (o && condition->by_digest && operand.len != DIGEST_DIGITS)
        return call_fail(c, "ERR must be exactly 16 hexadecimal characters");
    bool equal = o && (condition->by_digest ? slice_is(operand, digest_of(object_string(o)).digits)
                                            : slice_equal(operand, object_string(o)));
    *holds = equal != condition->negated;
    return true;
}

static void digest_command(call *c) {
    object *o;
    if (!call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    if (o) {
        reply_bulk(c->reply, slice_of(digest_of(object_string(o)).digits));
    } else {
        reply_null(c->reply);
    }
}

static void delete_if(call *c, object *o, const string_condition *condition) {
    bool holds = o != NULL;
    if (o && condition->at && !string_condition_check(c, condition, o, &holds)) return;
    reply_int(c->reply, holds);
    if (holds) string_delete(c, c->argv[1], o);
}

static void delex_command(call *c) {
    if (c->argc != 2 && c->argc != 4) {
        call_fail_arity(c);
        return;
    }
    object *o = db_write(c->db, c->argv[1]);
    string_condition condition = {0};
    if (o && c->argc == 4 && o->type != TYPE_STRING) {
        call_fail(c, "ERR Key should be of string type if conditions are specified");
    } else if (o && c->argc == 4 && !string_condition_named(c, 2, &condition)) {
        call_fail(c, "ERR Invalid condition. Use IFEQ, IFNE, IFDEQ, or IFDNE");
    } else {
        delete_if(c, o, &condition);
    }
}

static void delifeq_command(call *c) {
    object *o;
    if (call_write(c, c->argv[1], TYPE_STRING, &o)) delete_if(c, o, &(string_condition){.at = 2});
}

static void delex_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    (void)argv;
    key_visit(visitor, 1, argc > 2 ? KEY_SHRUNK : KEY_DELETED);
}

const command_spec string_condition_commands[] = {
    {"digest", digest_command, 2, CMD_READONLY | CMD_FAST, "8.4.0", "@read @string @fast", ONE_KEY(KEY_READ)},
    {"delex", delex_command, -2, CMD_WRITE | CMD_FAST, "8.4.0", "@write @string @fast",
     ONE_KEY(KEY_SHRUNK | KEY_VARIABLE), .find_keys = delex_keys},
    {"delifeq", delifeq_command, 3, CMD_WRITE | CMD_FAST, SINCE_VALKEY, "@write @string @fast",
     ONE_KEY(KEY_TAKEN_FROM)},
    {0},
};
