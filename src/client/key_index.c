#include "client/key_index.h"

#include "base/mem.h"
#include "db/keyspace.h"

static slice key_of_record(const void *record) { return ((const key_record *)record)->key; }

void *key_index_find(const key_index *index, const database *db, slice key) {
    return index->count ? table_find_hashed(&index->by_db[db->index], key, db_hash(key)) : NULL;
}

void *key_index_obtain(key_index *index, database *db, slice key, size_t size) {
    if (!index->by_db) {
        index->by_db = mem_realloc_array(NULL, (size_t)live_keyspace.count, sizeof(table));
        for (int i = 0; i < live_keyspace.count; i++) index->by_db[i] = TABLE_OF(key_of_record);
    }
    uint64_t hash = db_hash(key);
    key_record *record = table_find_hashed(&index->by_db[db->index], key, hash);
    if (record) return record;
    record = mem_zalloc(size + key.len);
    char *own_key = (char *)record + size;
    copy_bytes(own_key, key.ptr, key.len);
    *record = (key_record){{own_key, key.len}, db};
    table_add_hashed(&index->by_db[db->index], record, hash);
    index->count++;
    return record;
}

void key_index_drop(key_index *index, key_record *record) {
    table_remove(&index->by_db[record->db->index], record->key);
    index->count--;
    mem_free(record);
}

void key_index_each(const key_index *index, const database *db, void (*visit)(void *record)) {
    if (index->count == 0) return;
    table_iterator it = {0};
    for (void *record; (record = table_next(&index->by_db[db->index], &it));) visit(record);
}
