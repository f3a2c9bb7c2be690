/* What the list, hash, set and sorted set commands share. */
#pragma once

#include "exec/call.h"
#include "types/set.h"

/* The value under `key`; NULL if there is none. False after a type error. */
static inline bool collection_read(call *c, slice key, value_type type, const void **value) {
    object *o;
    if (!call_read(c, key, type, &o)) return false;
    *value = o ? object_value(o) : NULL;
    return true;
}

/* Ends a change: `o`, or if that is NULL a new object for `key`, holds `value` from now on. As in db_set_value, the
 * object and the value may move, unless it is a list. */
static inline object *collection_keep(call *c, slice key, object *o, value_type type, void *value) {
    if (!o) return db_store(c->db, object_new(key, type, value));
    if (type != TYPE_LIST) return db_set_value(c->db, o, value);
    object_set_value(o, value);
    return o;
}

typedef struct {
    event_class class;
    const char *name;
} collection_event;

/* Ends the removal of `removed` elements, which has left `left` in `value`. Deletes the key if that is none. `o` and
 * `value` are not to be used afterwards. */
static inline void collection_shrunk(call *c, object *o, void *value, size_t left, collection_event event,
                                     size_t removed) {
    object_set_value(o, value);
    journal_changed(c->db, object_key(o), event.class, event.name, removed);
    if (!left) {
        call_delete_emptied(c, o);
    } else if (o->type != TYPE_LIST && object_fits_badly(o)) {
        db_refit(c->db, o);
    }
}

/* Ends a STORE command: `value`, which has `count` elements and is used up, replaces whatever `key` held, or deletes it
 * if it is empty. Replies with the count. */
void collection_store(call *c, slice key, value_type type, void *value, size_t count, collection_event event);

/* An element_visitor whose context is a scan. */
void collection_scanned(void *context, slice element, const slice *value);

/* Replies with all the members of a set, which may be NULL. */
void reply_members(reply *r, const set_value *s);

/* A count that is not below `least`. Any other word gets `error`. */
bool arg_at_least(call *c, size_t at, int64_t least, size_t *value, const char *error);
/* A number whose sign says what its size means, so that the lowest integer is refused. */
bool arg_signed_count(call *c, size_t at, int64_t *count);

/* Replies with an aggregate of `count` items that `add_one` picks at random, or with an error as soon as it shows that
 * they would be too large: stored data does not bound what a negative count asks for. */
void reply_random_picks(call *c, reply_shape shape, size_t count, void (*add_one)(reply *r, const void *source),
                        const void *source);

#define ERR_TOO_MANY_REPEATS "ERR value is out of range: the reply would be larger than 512MB"

/* Stored data does not bound what a negative count of random picks asks for. This says whether the `bytes` of the first
 * `picked` show that all `count` would be too many. */
static inline bool repeats_are_too_large(size_t bytes, size_t picked, size_t count) {
    enum { MOST_BYTES = 512 << 20, SAMPLE = 1024 };
    return bytes > MOST_BYTES || (picked % SAMPLE == 0 && bytes / picked > MOST_BYTES / count);
}

/* A run of positions. */
typedef struct {
    size_t first, count;
} span;

/* The positions from `start` to `stop`, both included, among `length`. Negative ones count from the end. */
span span_clamped(int64_t start, int64_t stop, size_t length);

/* An effect with any number of items, cut into commands that 5.0 accepts: `name key item item ...`. Exactly `items`
 * calls to batch_next_item must follow, with no other use of the journal among them. */
typedef struct {
    const database *db;
    slice name, key;
    size_t words_per_item, items, room;
    buf *out;
} effect_batch;

/* Where to append the next item's words. Only when journal_wants_effects. */
buf *batch_next_item(effect_batch *batch);
