#include "rdb/notes.h"

#include <stdio.h>

#include "base/panic.h"
#include "base/words.h"
#include "db/journal.h"
#include "rdb/codec.h"

#define AUX_PREFIX "freshet-"
#define ECHO_PREFIX SLICE("\0freshet-")
#define PAYLOAD_MARK SLICE("FRSH")

enum { PIECE_BYTES = 16 << 10, LONGEST_TAG = 32, MOST_SERVER_NOTES = 8 };

static const server_notes *defined[MOST_SERVER_NOTES + 1];

void notes_define(const server_notes *notes) {
    size_t count = 0;
    while (defined[count]) count++;
    require(count < MOST_SERVER_NOTES && strlen(notes->kind.tag) <= LONGEST_TAG);
    defined[count] = notes;
}

const server_notes *server_notes_at(size_t index) { return defined[index]; }

const value_notes *notes_of_type(value_type type) { return object_ops(type) ? object_ops(type)->codec->notes : NULL; }

/* Writing */

static void send_piece(note_writer *w) {
    if (w->bytes.len > w->empty_size) w->send(w);
    w->bytes.len = w->empty_size;
}

void note_break(note_writer *w) {
    if (!w->whole && w->bytes.len - w->empty_size >= PIECE_BYTES) send_piece(w);
}

void note_finish(note_writer *w) {
    send_piece(w);
    buf_free(&w->bytes);
}

void note_begin_echo(buf *out, const note_kind *kind, const slice *key) {
    buf_add_slice(out, ECHO_PREFIX);
    buf_add(out, kind->tag, strlen(kind->tag) + 1);
    if (key) varint_add_string(out, *key);
    buf_add_char(out, (char)kind->version);
}

static note_writer bare_writer(note_writer w) {
    buf_add_char(&w.bytes, (char)w.kind->version);
    w.empty_size = w.bytes.len;
    return w;
}

static note_writer echo_writer(note_writer w, const slice *key) {
    note_begin_echo(&w.bytes, w.kind, key);
    w.empty_size = w.bytes.len;
    return w;
}

static void send_as_aux(const note_writer *w) {
    char name[sizeof AUX_PREFIX + LONGEST_TAG];
    snprintf(name, sizeof name, AUX_PREFIX "%s", w->kind->tag);
    rdb_write_aux(w->context, name, buf_slice(&w->bytes));
}

static void send_in_payload(const note_writer *w) {
    buf_add_slice(w->context, PAYLOAD_MARK);
    buf_add_slice(w->context, buf_slice(&w->bytes));
}

static void send_in_rewrite(const note_writer *w) {
    rdb_out *out = w->context;
    resp_add_command(&out->pending, WORDS(SLICE("ECHO"), buf_slice(&w->bytes)));
    rdb_out_spill(out);
}

static void send_as_effect(const note_writer *w) {
    journal_effect_words(w->context, WORDS(SLICE("ECHO"), buf_slice(&w->bytes)));
}

note_writer note_writer_for_aux(rdb_out *out, const note_kind *kind) {
    return bare_writer((note_writer){.kind = kind, .send = send_as_aux, .context = out});
}

note_writer note_writer_for_payload(buf *payload, const note_kind *kind) {
    return bare_writer((note_writer){.kind = kind, .send = send_in_payload, .context = payload, .whole = true});
}

note_writer note_writer_for_rewrite(rdb_out *out, const note_kind *kind, const slice *key) {
    return echo_writer((note_writer){.kind = kind, .send = send_in_rewrite, .context = out}, key);
}

note_writer note_writer_for_effects(const database *db, const note_kind *kind, const slice *key) {
    return echo_writer((note_writer){.kind = kind, .send = send_as_effect, .context = (void *)db}, key);
}

/* Reading */

static bool has_tag(const note_kind *kind, slice tag) { return slice_equal(slice_of(kind->tag), tag); }

static found_notes tagged(slice tag, slice body) {
    value_type type = 0;
    while (type < TYPE_LIMIT && !(notes_of_type(type) && has_tag(&notes_of_type(type)->kind, tag))) type++;
    return (found_notes){tag, body, type, SLICE("")};
}

bool notes_in_aux(slice name, slice value, found_notes *found) {
    if (!slice_starts_with(name, SLICE(AUX_PREFIX))) return false;
    *found = tagged(slice_from(name, strlen(AUX_PREFIX)), value);
    return true;
}

bool notes_in_echo(slice argument, found_notes *found) {
    if (!slice_starts_with(argument, ECHO_PREFIX)) return false;
    reader r = reader_over(slice_from(argument, ECHO_PREFIX.len));
    slice tag = reader_take(&r, strnlen(r.at, reader_left(&r)));
    reader_byte(&r);
    *found = tagged(tag, SLICE(""));
    if (found->type != TYPE_LIMIT) found->key = varint_read_string(&r);
    found->body = reader_take(&r, reader_left(&r));
    return true;
}

bool notes_in_payload(slice after_value, value_type type, found_notes *found) {
    if (!slice_starts_with(after_value, PAYLOAD_MARK)) return false;
    const value_notes *notes = notes_of_type(type);
    *found = tagged(notes ? slice_of(notes->kind.tag) : SLICE(""), slice_from(after_value, PAYLOAD_MARK.len));
    return true;
}

static const char *version_problem(const note_kind *kind, slice body) {
    if (body.len == 0 || body.ptr[0] == 0) return "they have no version";
    return (uint8_t)body.ptr[0] > kind->version ? "they are of a later version, and need a later release" : NULL;
}

static const char *apply(const found_notes *found, object *o, keyspace *into) {
    if (found->type != TYPE_LIMIT) {
        const value_notes *notes = notes_of_type(found->type);
        const char *problem = version_problem(&notes->kind, found->body);
        if (problem || !o) return problem;
        return o->type == found->type ? notes->apply(o, found->body) : "the key holds another type";
    }
    for (const server_notes *const *row = defined; *row; row++) {
        if (!has_tag(&(*row)->kind, found->tag)) continue;
        const char *problem = version_problem(&(*row)->kind, found->body);
        return problem ? problem : (*row)->apply(into, found->body);
    }
    return "they are of an unknown kind, and need a later release";
}

const char *notes_apply(const found_notes *found, object *o, keyspace *into) {
    static buf text;
    const char *cause = apply(found, o, into);
    if (!cause) return NULL;
    text.len = 0;
    buf_add_text(&text, "notes ");
    words_quote(&text, (slice){found->tag.ptr, min_size(found->tag.len, LONGEST_TAG)});
    buf_printf(&text, ": %s", cause);
    return buf_text(&text);
}
