#include "cmd/collections/pop.h"

#include <math.h>

#include "base/checked.h"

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
    return arg_deadline(c, c->argc - 1, 1000, &request->deadline);
}

bool arg_decimal_deadline(call *c, size_t at, int64_t *deadline) {
    double seconds;
    if (!arg_double_or(c, at, &seconds, "ERR timeout is not a float or out of range")) return false;
    if (seconds < 0) return call_fail(c, "ERR timeout is negative");
    double ms = ceil(seconds * 1000);
    *deadline = ms == 0 || ms >= 0x1p63 ? NEVER : saturating_add(c->now, (int64_t)ms);
    return true;
}

static bool arg_positive(call *c, size_t at, size_t *value, const char *error) {
    int64_t number;
    if (!num_parse_i64(c->argv[at], &number) || number <= 0) return call_fail(c, error);
    *value = (size_t)number;
    return true;
}

bool pop_parse_multi(call *c, bool blocking, const char *front, const char *back, pop_request *request) {
    size_t at = blocking ? 2 : 1;
    if (!arg_positive(c, at++, &request->key_count, "ERR numkeys should be greater than 0")) return false;
    if (request->key_count >= c->argc - at) return call_fail(c, ERR_SYNTAX);
    request->keys = c->argv + at;
    at += request->key_count;
    request->from_back = arg_is(c, at, back);
    if (!request->from_back && !arg_is(c, at, front)) return call_fail(c, ERR_SYNTAX);
    at++;
    request->count = 1;
    if (arg_is(c, at, "count") && at + 1 < c->argc) {
        if (!arg_positive(c, at + 1, &request->count, "ERR count should be greater than 0")) return false;
        at += 2;
    }
    if (at < c->argc) return call_fail(c, ERR_SYNTAX);
    return !blocking || arg_decimal_deadline(c, 1, &request->deadline);
}
