/* Version 1. A record is a varint, the expiry in Unix ms or 0 for none, and the field as a varint string. One about a
 * field that does not exist is passed over. */
#include "rdb/hash_notes.h"

#include "types/hash.h"

void hash_note_expiry(note_writer *w, slice field, int64_t expiry) {
    varint_add(&w->bytes, expiry == FIELD_NEVER_EXPIRES ? 0 : (uint64_t)expiry);
    varint_add_string(&w->bytes, field);
    note_break(w);
}

static void note_field(void *w, slice field, int64_t expiry) { hash_note_expiry(w, field, expiry); }
static void write_all(note_writer *w, const object *o) { hash_each_expiry(object_value(o), note_field, w); }
static bool has_expiries(const object *o) { return hash_has_expiries(object_value(o)); }

static const char *apply(object *o, slice notes) {
    reader r = reader_over(slice_from(notes, 1));
    for (reader check = r; reader_left(&check);) {
        uint64_t expiry = varint_read(&check);
        varint_read_string(&check);
        if (check.failed) return "the expiries of the hash's fields are cut short";
        if (expiry >= FIELD_NEVER_EXPIRES) return "the expiry of a field is out of range";
    }
    hash_value *h = object_value(o);
    while (reader_left(&r)) {
        int64_t expiry = (int64_t)varint_read(&r);
        hash_set_expiry(&h, varint_read_string(&r), expiry ? expiry : FIELD_NEVER_EXPIRES);
    }
    object_set_value(o, h);
    return NULL;
}

const value_notes hash_notes = {{"hash", 1}, write_all, apply, has_expiries, .trip_watches = true};
