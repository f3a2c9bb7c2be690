/* A hash: packed in insertion order within the hash-max-ziplist-* limits, and a table once it has passed one.
 * See element.h for the common rules.
 *
 * A field may have an expiry, in Unix ms and above 0. Nothing here removes it unasked: a function that takes `now`
 * passes over the fields whose expiry is before that. A hash in which no field has one pays nothing for this. */
#pragma once

#include "ds/table.h"
#include "types/element.h"

typedef struct hash_value hash_value;

#define FIELD_NEVER_EXPIRES INT64_MAX
/* As `now`. */
#define EXPIRED_FIELDS_TOO INT64_MIN

hash_value *hash_new(void);
hash_value *hash_copy(const hash_value *h);
void hash_release(hash_value *h);
hash_value *hash_relocate(hash_value *h, uint64_t *cursor);
/* Of fields and values alone, as in 5.0. */
void hash_digest(const hash_value *h, data_digest *d);

/* Expired fields count until they are removed. */
size_t hash_count(const hash_value *h);
/* True for "ziplist", false for "hashtable". */
bool hash_is_compact(const hash_value *h);
const char *hash_encoding(const hash_value *h);
/* Estimated from `samples` fields; 0 means all. */
size_t hash_memory(const hash_value *h, size_t samples);

typedef struct {
    slice value;
    int64_t expiry;
    element_scratch scratch;
} hash_field;

bool hash_get(const hash_value *h, slice field, int64_t now, hash_field *found);
/* Adds the field or replaces its value, and gives it that expiry or none. Returns false if it was there already. */
bool hash_put_expiring(hash_value **h, slice field, slice value, int64_t expiry);
static inline bool hash_put(hash_value **h, slice field, slice value) {
    return hash_put_expiring(h, field, value, FIELD_NEVER_EXPIRES);
}
/* For loading: adds a field that is known to be absent, with no search. False if the hash would not be compact. */
bool hash_try_append(hash_value **h, slice field, slice value, int64_t expiry);
bool hash_remove(hash_value **h, slice field);

/* Returns false if there is no such field. */
bool hash_set_expiry(hash_value **h, slice field, int64_t expiry);
bool hash_has_expiries(const hash_value *h);
/* The earliest, or FIELD_NEVER_EXPIRES. */
int64_t hash_next_expiry(const hash_value *h);
void hash_each_expiry(const hash_value *h, void (*visit)(void *context, slice field, int64_t expiry), void *context);
/* Removes at most `most` fields that have expired, showing each to `visit` first. Returns how many. */
size_t hash_remove_expired(hash_value **h, int64_t now, size_t most, element_visitor *visit, void *context);

typedef struct {
    const hash_value *hash;
    int64_t now;
    size_t offset;
    table_iterator place;
    element_scratch field_scratch, value_scratch;
} hash_iterator;

hash_iterator hash_iterate(const hash_value *h, int64_t now);
bool hash_next(hash_iterator *it, slice *field, slice *value);

/* As table_scan. A compact hash gives everything at once. */
uint64_t hash_scan(const hash_value *h, int64_t now, uint64_t cursor, element_visitor *visit, void *context);

/* Visits `count` random fields, or as many as there are if they are to be distinct, or until `visit` returns false. */
typedef bool hash_pick_visitor(void *context, slice field, slice value);
void hash_pick(const hash_value *h, int64_t now, size_t count, bool distinct, hash_pick_visitor *visit, void *context);
