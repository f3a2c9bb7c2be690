#include "cmd/collections/collection.h"

#include <math.h>

#include "base/checked.h"
#include "cmd/keys/scan.h"
#include "cmd/setup.h"

enum { ITEMS_PER_EFFECT = 1000 };

void collection_commands_setup(void) {
    list_commands_setup();
    hash_commands_setup();
    set_commands_setup();
    set_algebra_commands_setup();
    zset_commands_setup();
    zset_range_commands_setup();
    zset_algebra_commands_setup();
}

void collection_store(call *c, object *result, size_t count, collection_event event) {
    slice key = object_key(result);
    reply_int(c->reply, (int64_t)count);
    if (count) {
        db_store(c->db, result);
        journal_changed(c->db, key, event.class, event.name, 1);
        return;
    }
    object *old = db_write(c->db, key);
    if (old) {
        db_delete(c->db, old);
        journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
        journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
    }
    object_free(result);
}

void collection_scanned(void *context, slice element, const slice *value) { scan_found(context, element, value); }

void reply_members(reply *r, const set_value *s) {
    reply_set(r, s ? set_count(s) : 0);
    set_iterator it = set_iterate(s);
    for (slice member; s && set_next(&it, &member);) reply_bulk(r, member);
}

span span_clamped(int64_t start, int64_t stop, size_t length) {
    start = max_i64(start < 0 ? start + (int64_t)length : start, 0);
    stop = min_i64(stop < 0 ? stop + (int64_t)length : stop, (int64_t)length - 1);
    return start > stop ? (span){0} : (span){(size_t)start, (size_t)(stop - start + 1)};
}

buf *batch_next_item(effect_batch *batch) {
    if (batch->room == 0) {
        batch->room = min_size(batch->items, ITEMS_PER_EFFECT);
        batch->items -= batch->room;
        batch->out = journal_begin_effect(batch->db, TO_AOF | TO_REPLICAS);
        resp_add_array(batch->out, 2 + batch->room * batch->words_per_item);
        resp_add_bulk(batch->out, batch->name);
        resp_add_bulk(batch->out, batch->key);
    }
    batch->room--;
    return batch->out;
}

void pop_block(call *c, const pop_request *request) {
    block_on_keys(c, &(block_terms){.keys = request->keys,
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
    *deadline = ms == 0 || ms >= 0x1p63 ? NO_DEADLINE : saturating_add(c->now, (int64_t)ms);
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

static size_t keys_counted_at(size_t at, const slice *argv, size_t argc, size_t *positions) {
    int64_t count;
    if (at >= argc || !num_parse_i64(argv[at], &count) || (uint64_t)count >= argc - at) return 0;
    for (size_t i = 0; i < (size_t)count; i++) positions[i] = at + 1 + i;
    return (size_t)count;
}

size_t keys_counted_at_1(const slice *argv, size_t argc, size_t *positions) {
    return keys_counted_at(1, argv, argc, positions);
}

size_t keys_counted_at_2(const slice *argv, size_t argc, size_t *positions) {
    return keys_counted_at(2, argv, argc, positions);
}

/* The destination comes last, as in 5.0. */
size_t keys_counted_with_target(const slice *argv, size_t argc, size_t *positions) {
    size_t count = keys_counted_at_2(argv, argc, positions);
    if (count) positions[count++] = 1;
    return count;
}
