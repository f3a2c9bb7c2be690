#include "db/defrag.h"

#include "base/mem.h"
#include "base/varint.h"
#include "config/settings.h"
#include "db/keyspace.h"

enum { ELEMENTS_PER_CALL = 50 /* of a type's relocate, roughly */ };

defrag_key_counts defrag_keys;

typedef enum { KEYS, SHARED_EXPIRIES, LOCAL_EXPIRIES, DONE } stage;

static struct {
    int db;
    stage stage;
    uint64_t cursor;
    buf big_keys; /* the names of those whose values are still to be finished */
    size_t big_key_at;
    uint64_t value_cursor;
} pass;

static void *relocate_object(void *context, void *item) {
    database *db = context;
    uint64_t moved_before = mem_relocations.moved, cursor = 0;
    object *o = mem_relocate(item);
    if (o != item && heap_holds(&o->expiry)) heap_node_moved(&db->expiries[o->local_expiry], &o->expiry);
    object_relocate_value(o, &cursor);
    if (cursor) varint_add_string(&pass.big_keys, object_key(o));
    ++*(mem_relocations.moved > moved_before ? &defrag_keys.moved : &defrag_keys.left);
    return o;
}

static void go_on_with_big_key(database *db) {
    reader names = reader_over(slice_from(buf_slice(&pass.big_keys), pass.big_key_at));
    object *o = db_find_raw(db, varint_read_string(&names));
    for (int64_t left = settings.active_defrag_max_scan_fields; o && left > 0; left -= ELEMENTS_PER_CALL) {
        object_relocate_value(o, &pass.value_cursor);
        if (!pass.value_cursor) break;
    }
    if (o && pass.value_cursor) return;
    pass.value_cursor = 0;
    pass.big_key_at = reader_left(&names) ? pass.big_keys.len - reader_left(&names) : 0;
    if (!reader_left(&names)) buf_free(&pass.big_keys);
}

bool defrag_step(void) {
    database *db = live_db(pass.db);
    if (pass.big_keys.len) {
        go_on_with_big_key(db);
    } else if (pass.stage == DONE) {
        pass.stage = KEYS;
        pass.db = (pass.db + 1) % live_keyspace.count;
        return pass.db != 0;
    } else {
        pass.cursor = pass.stage == KEYS ? key_table_relocate(&db->keys, pass.cursor, relocate_object, db)
                                         : heap_relocate(&db->expiries[pass.stage == LOCAL_EXPIRIES], pass.cursor);
        if (!pass.cursor) pass.stage++;
    }
    return true;
}

void defrag_abandon_pass(void) {
    buf_free(&pass.big_keys);
    memset(&pass, 0, sizeof pass);
}
