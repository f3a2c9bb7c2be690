/* Where a database's objects are found by key. Only db/ calls this, and only this knows how many tables there are: one,
 * or in cluster mode one for each slot.
 *
 * It follows ds/table, but whatever has to choose a table is given the key. Every `hash` is hash_bytes(key). */
#pragma once

#include "db/object.h"
#include "ds/table.h"

typedef struct {
    table all;                 /* stays empty if `by_slot` */
    struct slot_tables *slots; /* NULL until the first key */
    size_t count_in_slots;
    bool by_slot;
    table_iterator sampled; /* how far key_table_sample has come */
} key_table;

/* Start from all zero. */
typedef struct {
    table_iterator place;
    unsigned slot;
} key_iterator;

key_table key_table_empty(void);
static inline size_t key_table_count(const key_table *t) { return table_count(&t->all) + t->count_in_slots; }

/* slot_of, remembered for the latest few keys. */
unsigned key_table_slot_of(slice key, uint64_t hash);
/* If `by_slot`. The table's items are objects. */
const table *key_table_of_slot(const key_table *t, unsigned slot);
void key_table_add_by_slot(key_table *t, object *o, uint64_t hash);
void key_table_remove_by_slot(key_table *t, const object *o, uint64_t hash);

table *key_table_choose_by_slot(const key_table *t, slice key, uint64_t hash);
static inline table *key_table_choose(const key_table *t, slice key, uint64_t hash) {
    return unlikely(t->slots) ? key_table_choose_by_slot(t, key, hash) : (table *)&t->all;
}

static inline object *key_table_find(const key_table *t, slice key, uint64_t hash) {
    return table_find_hashed(key_table_choose(t, key, hash), key, hash);
}
static inline void key_table_add(key_table *t, object *o, uint64_t hash) {
    unlikely(t->by_slot) ? key_table_add_by_slot(t, o, hash) : table_add_hashed(&t->all, o, hash);
}
static inline void key_table_replace(key_table *t, const object *old, object *o, uint64_t hash) {
    table_replace(key_table_choose(t, object_key(o), hash), old, o, hash);
}
static inline void key_table_remove(key_table *t, const object *o, uint64_t hash) {
    unlikely(t->by_slot) ? key_table_remove_by_slot(t, o, hash)
                         : (void)table_remove_hashed(&t->all, object_key(o), hash);
}

void key_table_prefetch_bucket_by_slot(const key_table *t, slice key, uint64_t hash);
void key_table_prefetch_object_by_slot(const key_table *t, slice key, uint64_t hash);
static inline void key_table_prefetch_bucket(const key_table *t, slice key, uint64_t hash) {
    unlikely(t->slots) ? key_table_prefetch_bucket_by_slot(t, key, hash) : table_prefetch_bucket(&t->all, hash);
}
static inline void key_table_prefetch_object(const key_table *t, slice key, uint64_t hash) {
    unlikely(t->slots) ? key_table_prefetch_object_by_slot(t, key, hash) : table_prefetch_item(&t->all, hash);
}

object *key_table_random(const key_table *t);
/* One of a series in which neighbours have nothing to do with each other, for less than a random one costs. There must
 * be a key. */
object *key_table_sample(key_table *t);
/* An iterator that starts at a random place. */
key_iterator key_table_somewhere(const key_table *t);
object *key_table_next(const key_table *t, key_iterator *it);
uint64_t key_table_scan(const key_table *t, uint64_t cursor, void (*visit)(void *context, void *o), void *context);

/* As table_relocate. */
uint64_t key_table_relocate(key_table *t, uint64_t cursor, table_relocator *relocate, void *context);

/* Frees a few dozen objects. Returns true once it is empty and usable again. */
bool key_table_drain_some(key_table *t);
size_t key_table_memory(const key_table *t);
size_t key_table_buckets(const key_table *t);
