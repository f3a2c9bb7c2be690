#include "persist/kept_functions.h"

#include "base/log.h"
#include "base/mem.h"
#include "rdb/format.h"
#include "rdb/notes.h"

/* The keyspace part is a buf of sources, each a varint string. So are the notes, after their version. */
static size_t part;

static void release(void *sources) {
    buf_free(sources);
    mem_free(sources);
}

static buf *sources_in(keyspace *space) {
    if (!space->parts[part]) space->parts[part] = mem_zalloc(sizeof(buf));
    return space->parts[part];
}

/* A source starts with a line such as `#!lua name=mylib`. */
static slice name_of(slice source) {
    const char *line_end = memchr(source.ptr, '\n', source.len);
    const char *end = line_end ? line_end : source.ptr + source.len;
    for (const char *at = source.ptr; end - at >= 5; at++) {
        if (!slice_is((slice){at, 5}, "name=")) continue;
        size_t len = 0;
        for (at += 5; at < end && (*at == '"' || *at == '\''); at++) continue;
        while (at + len < end && !strchr(" \t\r\"'", at[len])) len++;
        return (slice){at, len};
    }
    return source;
}

static void drop(buf *sources, slice name) {
    buf others = {0};
    for (reader r = reader_over(buf_slice(sources)); reader_left(&r);) {
        slice source = varint_read_string(&r);
        if (!slice_equal(name_of(source), name)) varint_add_string(&others, source);
    }
    buf_free(sources);
    *sources = others;
}

static void keep(keyspace *into, slice source) {
    if (!into) return;
    log_warning("The function library '%.*s' is kept in the data files, but cannot be called",
                SLICE_ARGS(name_of(source)));
    varint_add_string(sources_in(into), source);
}

static void read_record(keyspace *into, rdb_in *in) {
    slice source = rdb_read_string(in);
    if (!in->failed) keep(into, source);
}

static void write_notes(note_writer *w) {
    if (live_keyspace.parts[part]) buf_add_slice(&w->bytes, buf_slice(live_keyspace.parts[part]));
}

static const char *apply_notes(keyspace *into, slice notes) {
    reader r = reader_over(slice_from(notes, 1));
    while (reader_left(&r)) varint_read_string(&r);
    if (r.failed) return "they are cut short";
    if (into) sources_in(into)->len = 0;
    for (r = reader_over(slice_from(notes, 1)); reader_left(&r);) keep(into, varint_read_string(&r));
    return NULL;
}

void kept_functions_setup(void) {
    static const server_notes notes = {{"function-sources", 1}, write_notes, apply_notes, RDB_FUNCTION, read_record};
    part = keyspace_define_part(release);
    notes_define(&notes);
}

const char *kept_functions_replay(const slice *argv, size_t argc) {
    buf *sources = sources_in(&live_keyspace);
    if (argc >= 2 && slice_is(argv[1], "flush")) {
        buf_free(sources);
    } else if (argc == 3 && slice_is(argv[1], "delete")) {
        drop(sources, argv[2]);
    } else if (argc >= 3 && slice_is(argv[1], "load")) {
        drop(sources, name_of(argv[argc - 1]));
        keep(&live_keyspace, argv[argc - 1]);
    } else {
        return "its libraries would be lost. Have the server that wrote it run BGREWRITEAOF first";
    }
    return NULL;
}
