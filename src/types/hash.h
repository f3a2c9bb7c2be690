/* A hash: packed in insertion order within the hash-max-ziplist-* limits, and a table once it has passed one.
 * See element.h for the common rules. */
#pragma once

#include "ds/table.h"
#include "types/element.h"

typedef struct hash_value hash_value;

hash_value *hash_new(void);
hash_value *hash_copy(const hash_value *h);
void hash_release(hash_value *h);
void hash_digest(const hash_value *h, data_digest *d);

size_t hash_count(const hash_value *h);
/* True for "ziplist", false for "hashtable". */
bool hash_is_compact(const hash_value *h);
const char *hash_encoding(const hash_value *h);
/* Estimated from `samples` fields; 0 means all. */
size_t hash_memory(const hash_value *h, size_t samples);

bool hash_get(const hash_value *h, slice field, element_scratch *scratch, slice *value);
/* Adds the field or replaces its value. Returns false if it was there already. */
bool hash_put(hash_value **h, slice field, slice value);
/* For loading: adds a field that is known to be absent, with no search. False if the hash would not be compact. */
bool hash_try_append(hash_value **h, slice field, slice value);
bool hash_remove(hash_value **h, slice field);

typedef struct {
    const hash_value *hash;
    size_t offset;
    table_iterator place;
    element_scratch field_scratch, value_scratch;
} hash_iterator;

static inline hash_iterator hash_iterate(const hash_value *h) { return (hash_iterator){.hash = h}; }
bool hash_next(hash_iterator *it, slice *field, slice *value);

/* As table_scan. A compact hash gives everything at once. */
uint64_t hash_scan(const hash_value *h, uint64_t cursor, element_visitor *visit, void *context);
