/* A hash table of items that carry their own keys. It stores pointers and owns none of them.
 *
 * The top bits of a hash choose a segment through a directory; the next bits choose a bucket in it, with open
 * addressing. A full segment splits alone, so growing or shrinking never moves more than about 2,000 items at once.
 * A bucket is one cache line: nine 48-bit pointers and their tags. About 9 to 16 bytes an item.
 *
 * Every `hash` argument is hash_bytes(key). */
#pragma once

#include "base/hash.h"

typedef slice table_key_of(const void *item);

typedef struct {
    struct table_bucket *buckets;
    uint32_t count; /* kept in the first of the directory rows that share these buckets */
    uint8_t depth, bucket_bits;
} table_segment;

typedef struct {
    table_segment *directory; /* NULL while empty */
    table_key_of *key_of;
    size_t count;
    uint64_t salt;
    uint32_t bucket_count, drain_at;
    uint8_t depth;
    bool is_fixed; /* it is in a fixed_table */
} table;

/* A table that is never moved or copied can have a directory of one row in its own cache line. */
typedef struct {
    _Alignas(CACHE_LINE) table table;
    table_segment only_row;
} fixed_table;

/* An empty table. It allocates nothing until the first item, and nothing again after the last. */
#define TABLE_OF(key_function) ((table){.key_of = (key_function)})

static inline size_t table_count(const table *t) { return t->count; }

void *table_find_hashed(const table *t, slice key, uint64_t hash);
static inline void *table_find(const table *t, slice key) {
    return t->count ? table_find_hashed(t, key, hash_bytes(key)) : NULL;
}

/* No item with that key may be present. */
void table_add_hashed(table *t, void *item, uint64_t hash);
static inline void table_add(table *t, void *item) { table_add_hashed(t, item, hash_bytes(t->key_of(item))); }

/* Returns the item that was removed, or NULL. */
void *table_remove_hashed(table *t, slice key, uint64_t hash);
static inline void *table_remove(table *t, slice key) {
    return t->count ? table_remove_hashed(t, key, hash_bytes(key)) : NULL;
}

/* Puts `item` in the place of `old`, which has the same key and is only compared. Iterators stay valid. */
void table_replace(table *t, const void *old, void *item, uint64_t hash);

/* A random item, nearly uniform, or NULL when empty. */
void *table_random(const table *t);

/* Start from all zero. The order is arbitrary. Returns NULL at the end. After a change to the table, a walk that goes
 * on may miss items or repeat them. */
typedef struct {
    size_t row;
    uint32_t bucket, slot;
} table_iterator;
void *table_next(const table *t, table_iterator *it);
/* An iterator that starts at a random place instead. */
table_iterator table_somewhere(const table *t);

/* Visits a bucket's worth of items and returns the next cursor; 0 starts and ends a scan. An item that is present
 * throughout is visited exactly once, however the table changes between calls. `visit` must not change the table. */
uint64_t table_scan(const table *t, uint64_t cursor, void (*visit)(void *context, void *item), void *context);

/* Hands a few dozen items to `release` (which may be NULL) and forgets them. Returns true once the table is empty
 * and usable again; until then nothing else may be called. It suits a reclaim_step. */
bool table_drain_some(table *t, void (*release)(void *item));
void table_clear(table *t, void (*release)(void *item));

/* Moves a part of the table's own memory with mem_relocate, and offers a few dozen items to `relocate` (unless that is
 * NULL), which returns each one's new address. Returns the next cursor; 0 starts and ends a pass. If the table changes
 * between calls, an item may be missed or offered twice. */
typedef void *table_relocator(void *context, void *item);
uint64_t table_relocate(table *t, uint64_t cursor, table_relocator *relocate, void *context);

/* Two stages of warming the cache for a lookup. The second reads what the first has fetched, so leave work between. */
void table_prefetch_bucket(const table *t, uint64_t hash);
void table_prefetch_item(const table *t, uint64_t hash);
/* The item that the second stage fetches, which nearly always has that hash, or NULL. */
const void *table_guess(const table *t, uint64_t hash);

/* The table's own bytes, items aside. */
size_t table_memory(const table *t);
