/* A database's keys by slot, in cluster mode. These count keys that have expired too. */
#pragma once

#include "db/db.h"

/* slot_of, but quick for the key of the running request. */
unsigned db_slot_of(slice key);

static inline size_t db_slot_size(const database *db, unsigned slot) {
    return table_count(key_table_of_slot(&db->keys, slot));
}
/* As db_next. */
static inline object *db_slot_next(const database *db, unsigned slot, table_iterator *it) {
    return table_next(key_table_of_slot(&db->keys, slot), it);
}
/* One of its keys, or NULL. Unlike a walk from the start, it stays quick while the slot is being emptied. */
static inline object *db_slot_any(const database *db, unsigned slot) {
    return table_random(key_table_of_slot(&db->keys, slot));
}
