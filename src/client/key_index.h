/* Keys that clients have an interest in, such as a watch or a wait, whether or not they exist. All zero is empty. */
#pragma once

#include "db/db.h"

/* The first member of whatever is kept about a key. */
typedef struct {
    slice key;
    database *db;
} key_record;

typedef struct {
    table *by_db;
    size_t count;
} key_index;

/* NULL if there is none. */
void *key_index_find(const key_index *index, const database *db, slice key);
/* Finds the record, or adds one of `size` bytes, all zero past its key_record. */
void *key_index_obtain(key_index *index, database *db, slice key, size_t size);
/* Frees the record. */
void key_index_drop(key_index *index, key_record *record);
/* `visit` must not add or drop records. */
void key_index_each(const key_index *index, const database *db, void (*visit)(void *record));
