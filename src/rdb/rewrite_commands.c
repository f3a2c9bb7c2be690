#include "rdb/rewrite_commands.h"

#include "os/child.h"
#include "resp/encode.h"

static void write_key(rdb_out *out, const database *db, const object *o) {
    rewrite_value(out, o);
    if (db_expiry(db, o) != NO_EXPIRY) {
        resp_add_array(&out->pending, 3);
        resp_add_bulk(&out->pending, SLICE("PEXPIREAT"));
        resp_add_bulk(&out->pending, object_key(o));
        resp_add_bulk_int(&out->pending, db_expiry(db, o));
    }
    rdb_out_spill(out);
}

void rewrite_keyspace(rdb_out *out) {
    const server_notes *notes;
    for (size_t i = 0; (notes = server_notes_at(i)); i++) {
        if (!notes->write) continue;
        note_writer w = note_writer_for_rewrite(out, &notes->kind, NULL);
        notes->write(&w);
        note_finish(&w);
    }
    child_expect_keys(keyspace_size());
    for (int i = 0; i < live_keyspace.count; i++) {
        const database *db = live_db(i);
        if (!db_size(db)) continue;
        resp_add_array(&out->pending, 2);
        resp_add_bulk(&out->pending, SLICE("SELECT"));
        resp_add_bulk_int(&out->pending, i);
        key_iterator it = {0};
        for (const object *o; !out->error && (o = db_next(db, &it)); child_note_keys(1)) write_key(out, db, o);
    }
}
