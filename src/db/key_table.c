#include "db/key_table.h"

static slice key_of_object(const void *o) { return object_key(o); }
static void release_object(void *o) { object_free(o); }

key_table key_table_empty(void) { return (key_table){TABLE_OF(key_of_object)}; }

void key_table_prefetch_bucket(const key_table *t, slice key, uint64_t hash) {
    (void)key;
    table_prefetch_bucket(&t->all, hash);
}

void key_table_prefetch_object(const key_table *t, slice key, uint64_t hash) {
    (void)key;
    table_prefetch_item(&t->all, hash);
}

object *key_table_random(const key_table *t) { return table_random(&t->all); }
key_iterator key_table_somewhere(const key_table *t) { return (key_iterator){table_somewhere(&t->all)}; }
object *key_table_next(const key_table *t, key_iterator *it) { return table_next(&t->all, &it->place); }

uint64_t key_table_scan(const key_table *t, uint64_t cursor, void (*visit)(void *context, void *o), void *context) {
    return table_scan(&t->all, cursor, visit, context);
}

uint64_t key_table_relocate(key_table *t, uint64_t cursor, table_relocator *relocate, void *context) {
    return table_relocate(&t->all, cursor, relocate, context);
}

bool key_table_drain_some(key_table *t) { return table_drain_some(&t->all, release_object); }
size_t key_table_memory(const key_table *t) { return table_memory(&t->all); }
size_t key_table_buckets(const key_table *t) { return t->all.bucket_count; }
