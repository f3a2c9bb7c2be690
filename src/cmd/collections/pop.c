#include "cmd/collections/pop.h"

#include <math.h>

#include "base/checked.h"
#include "cmd/collections/collection.h"

void pop_block(call *c, const pop_request *request) {
    blocking_wait_for_keys(c, &(blocking_terms){.keys = request->keys,
                                                .key_count = request->key_count,
                                                .type = request->type,
                                                .queue = SLICE(""),
                                                .in_turn = true,
                                                .deadline = request->deadline});
}

/* A woken client takes from the key that woke it, whatever its other keys hold by now. */
object *pop_find_source(call *c, const pop_request *request) {
    const slice *keys = c->woken ? c->woken : request->keys;
    for (size_t i = 0; i < (c->woken ? 1 : request->key_count); i++) {
        object *o;
        if (!call_write(c, keys[i], request->type, &o)) return NULL;
        if (o) return o;
    }
    if (request->deadline && call_may_block(c)) {
        pop_block(c, request);
    } else {
        reply_null_array(c->reply);
    }
    return NULL;
}

bool pop_parse_blocking(call *c, pop_request *request) {
    request->keys = c->argv + 1;
    request->key_count = c->argc - 2;
    request->count = 1;
    return arg_decimal_deadline(c, c->argc - 1, &request->deadline);
}

bool arg_decimal_deadline(call *c, size_t at, int64_t *deadline) {
    int64_t whole;
    double seconds;
    bool is_number = num_parse_double(c->argv[at], &seconds);
    if (!c->command->after_5_0 && (!is_number || num_parse_i64(c->argv[at], &whole)))
        return arg_deadline(c, at, 1000, deadline);
    if (!is_number) return call_fail(c, "ERR timeout is not a float or out of range");
    if (seconds < 0) return call_fail(c, "ERR timeout is negative");
    double ms = ceil(seconds * 1000);
    if (ms >= 0x1p63 || !checked_add(c->now, (int64_t)ms, deadline)) return call_fail(c, "ERR timeout is out of range");
    if (ms == 0) *deadline = NEVER;
    return true;
}

bool pop_parse_multi(call *c, bool blocking, const char *front, const char *back, pop_request *request) {
    size_t at = blocking ? 2 : 1;
    if (!arg_at_least(c, at++, 1, &request->key_count, "ERR numkeys should be greater than 0")) return false;
    if (request->key_count >= c->argc - at) return call_fail(c, ERR_SYNTAX);
    request->keys = c->argv + at;
    at += request->key_count;
    request->from_back = arg_is(c, at, back);
    if (!request->from_back && !arg_is(c, at, front)) return call_fail(c, ERR_SYNTAX);
    at++;
    request->count = 1;
    if (arg_is(c, at, "count") && at + 1 < c->argc) {
        if (!arg_at_least(c, at + 1, 1, &request->count, "ERR count should be greater than 0")) return false;
        at += 2;
    }
    if (at < c->argc) return call_fail(c, ERR_SYNTAX);
    return !blocking || arg_decimal_deadline(c, 1, &request->deadline);
}
