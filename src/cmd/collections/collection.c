#include "cmd/collections/collection.h"

#include "cmd/keys/scan.h"

enum { ITEMS_PER_EFFECT = 1000 };
void collection_store(call *c, slice key, value_type type, void *value, size_t count, collection_event event) {
    reply_int(c->reply, (int64_t)count);
    if (count) {
        db_store(c->db, object_new(key, type, value));
        journal_changed(c->db, key, event.class, event.name, 1);
        return;
    }
    object *old = db_write(c->db, key);
    if (old) {
        db_delete(c->db, old);
        journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
        journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
    }
    object_ops(type)->release(value);
}

void collection_scanned(void *context, slice element, const slice *value) { scan_found(context, element, value); }

void reply_members(reply *r, const set_value *s) {
    reply_set(r, s ? set_count(s) : 0);
    set_iterator it = set_iterate(s);
    for (slice member; s && set_next(&it, &member);) reply_bulk(r, member);
}

bool arg_at_least(call *c, size_t at, int64_t least, size_t *value, const char *error) {
    int64_t number;
    if (!num_parse_i64(c->argv[at], &number) || number < least) return call_fail(c, error);
    *value = (size_t)number;
    return true;
}

bool arg_signed_count(call *c, size_t at, int64_t *count) {
    return arg_int(c, at, count) &&
           (*count != INT64_MIN ||
            call_fail(c, "ERR value is out of range, value must between -9223372036854775807 and 9223372036854775807"));
}

void reply_random_picks(call *c, reply_shape shape, size_t count, void (*add_one)(reply *r, const void *source),
                        const void *source) {
    reply *r = c->reply;
    reply_opening opening = reply_open(r, shape, count);
    for (size_t picked = 1; picked <= count && !r->overflowed; picked++) {
        add_one(r, source);
        if (!r->overflowed && repeats_are_too_large(r->out.len - opening.at, picked, count)) {
            reply_cancel(r, opening);
            call_fail(c, ERR_TOO_MANY_REPEATS);
            return;
        }
    }
    reply_close(r, opening, count);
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
