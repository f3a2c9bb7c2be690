#include "script/library_notes.h"

#include "db/journal.h"
#include "rdb/format.h"
#include "rdb/payload.h"

enum { RECORD_LOAD = 'L', RECORD_DELETE = 'D' };

static void add_record(note_writer *w, const library *lib, bool loaded) {
    buf_add_char(&w->bytes, loaded ? RECORD_LOAD : RECORD_DELETE);
    varint_add_string(&w->bytes, loaded ? lib->source : lib->name);
}

static void write_notes(note_writer *w) {
    chain_each (link, &library_set_live()->libraries) {
        add_record(w, library_in_set(link), true);
        note_break(w);
    }
}

void library_notes_record(const database *db, const library_edit *edit) {
    journal_add_dirty(edit->step_count);
    if (!journal_wants_effects()) return;
    note_writer w = note_writer_for_effects(db, &library_notes.kind, NULL);
    for (size_t i = 0; i < edit->step_count; i++) add_record(&w, edit->steps[i].library, edit->steps[i].added);
    note_finish(&w);
}

static buf failure; /* of the notes or the record in hand */

static library_edit begin_edit(keyspace *into) {
    failure.len = 0;
    return (library_edit){into ? library_set_of(into) : NULL, LOAD_REPLAYED, NULL, 0};
}

/* An edit without a set only checks the header. */
static bool replace_library(library_edit *edit, slice source) {
    if (edit->set) return library_edit_make_way(edit, source, &failure) && library_edit_add(edit, source, &failure);
    buf name = {0};
    bool sound = header_read_library(source, &name, &failure);
    buf_free(&name);
    return sound;
}

/* Returns NULL or the cause. */
static const char *finish_edit(library_edit *edit) {
    library_edit_finish(edit, failure.len == 0);
    return failure.len ? buf_text(&failure) + strlen("ERR ") : NULL;
}

static const char *apply_notes(keyspace *into, slice notes) {
    library_edit edit = begin_edit(into);
    for (reader r = reader_over(slice_from(notes, 1)); reader_left(&r) && failure.len == 0;) {
        uint8_t kind = reader_byte(&r);
        slice text = varint_read_string(&r);
        if (r.failed || (kind != RECORD_LOAD && kind != RECORD_DELETE)) {
            buf_add_text(&failure, "ERR they are damaged");
        } else if (kind == RECORD_LOAD) {
            replace_library(&edit, text);
        } else if (into && library_set_find(edit.set, text)) {
            library_edit_remove(&edit, library_set_find(edit.set, text));
        }
    }
    return finish_edit(&edit);
}

static void read_record(keyspace *into, rdb_in *in) {
    slice source = rdb_read_string(in);
    if (in->failed) return;
    library_edit edit = begin_edit(into);
    replace_library(&edit, source);
    const char *cause = finish_edit(&edit);
    if (cause) rdb_in_fail(in, "a function library can't be loaded: %s", cause);
}

const server_notes library_notes = {{"functions", 1}, write_notes, apply_notes, RDB_FUNCTION, read_record, NULL};

buf library_payload_of(library_set *set) {
    rdb_out out = rdb_out_to(NULL, NULL);
    chain_each (link, &set->libraries) {
        rdb_write_byte(&out, RDB_FUNCTION);
        rdb_write_string(&out, library_in_set(link)->source);
    }
    return payload_seal(&out);
}

static bool refuse(buf *problem, const char *text) {
    buf_add_text(problem, text);
    return false;
}

static bool visit_record(rdb_in *in, library_visitor *visit, library_edit *edit, buf *problem) {
    uint8_t kind = rdb_read_byte(in);
    if (kind == RDB_FUNCTION + 1) return refuse(problem, "ERR Pre-GA function format not supported");
    if (kind != RDB_FUNCTION) return refuse(problem, "ERR given type is not a function");
    slice source = rdb_read_string(in);
    return in->failed ? refuse(problem, "ERR Failed loading library payload") : visit(edit, source, problem);
}

bool library_payload_each(slice payload, library_visitor *visit, library_edit *edit, buf *problem) {
    if (!payload_is_sound(payload)) return refuse(problem, "ERR DUMP payload version or checksum are wrong");
    rdb_in in;
    rdb_in_from_memory(&in, payload_content(payload));
    bool sound = true;
    while (sound && rdb_in_left(&in)) sound = visit_record(&in, visit, edit, problem);
    rdb_in_close(&in);
    return sound;
}
