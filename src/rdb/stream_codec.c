#include "rdb/stream_codec.h"

#include "rdb/rewrite_stream.h"
#include "stream/notes.h"

static void *read_value(rdb_in *in, rdb_type type) { return rdb_read_stream(in, type); }

static rdb_type type_of_stream(const object *o) {
    (void)o;
    return RDB_STREAM;
}

static void write_value(rdb_out *out, const object *o) { rdb_write_stream(out, object_value(o)); }
static void rewrite(rdb_out *out, const object *o) { rewrite_stream(out, object_key(o), object_value(o)); }

static void write_notes(note_writer *w, const object *o) {
    stream_note_all(&w->bytes, object_value(o), false, NULL, NULL);
}
static const char *apply_notes(object *o, slice notes) { return stream_notes_apply(object_value(o), notes); }

const value_notes stream_notes = {{"stream", STREAM_NOTES_VERSION}, write_notes, .apply = apply_notes};

const value_codec stream_codec = {
    .rdb_types = RDB_TYPE_BIT(RDB_STREAM) | RDB_TYPE_BIT(RDB_STREAM_COUNTERS) | RDB_TYPE_BIT(RDB_STREAM_ACTIVE_TIMES) |
                 RDB_TYPE_BIT(RDB_STREAM_IDEMPOTENT) | RDB_TYPE_BIT(RDB_STREAM_RELEASED),
    .read = read_value,
    .type_of = type_of_stream,
    .write = write_value,
    .rewrite = rewrite,
    .notes = &stream_notes,
};
