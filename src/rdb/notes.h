/* Notes carry state that 5.0's formats have no place for, in places that a stock Redis ignores. Each kind has a tag,
 * and belongs to a type or to the server. Notes are a version byte, and then whatever their kind likes.
 *
 *     in a snapshot       the AUX field `freshet-TAG`; a value's follow its key
 *     in a DUMP payload   `FRSH` and the notes, between the value and the footer; the type tells the tag
 *     among commands      ECHO of `\0freshet-TAG\0`, for a value its key as a varint string, and the notes
 *
 * Notes of an unknown tag or a later version are refused, since the next save would drop them. */
#pragma once

#include "base/varint.h"
#include "db/keyspace.h"
#include "rdb/input.h"
#include "rdb/output.h"

typedef struct {
    const char *tag;
    uint8_t version; /* the one that is written; all from 1 up to it are read */
} note_kind;

/* Gathers notes and sends them off, in one piece or several. */
typedef struct note_writer {
    buf bytes; /* append records here; the version is there already */
    size_t empty_size;
    const note_kind *kind;
    void (*send)(const struct note_writer *w);
    void *context;
    bool whole;
} note_writer;

/* Says that what follows can be applied by itself, and so may start another piece. */
void note_break(note_writer *w);
/* Sends what is left, if there is a record in it, and frees the writer. */
void note_finish(note_writer *w);

/* For AUX fields, and for ECHO commands that are appended to `out`. The server's notes have no `key`. */
note_writer note_writer_for_aux(rdb_out *out, const note_kind *kind);
note_writer note_writer_for_rewrite(rdb_out *out, const note_kind *kind, const slice *key);
note_writer note_writer_for_payload(buf *payload, const note_kind *kind);
/* For effects of the running command, to TO_AOF and TO_REPLICAS. Only when journal_wants_effects. */
note_writer note_writer_for_effects(const database *db, const note_kind *kind, const slice *key);
/* Appends the start of ECHO's argument, version included. */
void note_begin_echo(buf *out, const note_kind *kind, const slice *key);

/* In both, `apply` is given untrusted notes that start with a version that it knows. It applies all or nothing, and
 * returns NULL or the cause. */

typedef struct {
    note_kind kind;
    /* Adds a record for each thing that the RDB value lacks. */
    void (*write)(note_writer *w, const object *o);
    const char *(*apply)(object *o, slice notes); /* it may leave the object fitting badly */
    /* Optional: false spares setting up a writer. */
    bool (*are_needed)(const object *o);
    bool trip_watches; /* when they are replayed */
} value_notes;

typedef struct {
    note_kind kind;
    /* Describes the live state, for a snapshot or a rewrite. NULL if these notes only travel as effects. */
    void (*write)(note_writer *w);
    /* State belongs in a keyspace_part of `into`, which may be that of a load that can still fail. With no `into` it
     * only checks. */
    const char *(*apply)(keyspace *into, slice notes);

    /* If later servers keep the same state in an RDB record: its first byte, and what reads the rest or fails `in`. */
    uint8_t record;
    void (*read_record)(keyspace *into, rdb_in *in);
    /* If it is written as such records too: called before the keys, and after them. */
    void (*write_records)(rdb_out *out, bool after_keys);
} server_notes;

/* At start-up. The row is not copied. */
void notes_define(const server_notes *notes);
/* NULL past the last. */
const server_notes *server_notes_at(size_t index);
/* NULL if the type has none. */
const value_notes *notes_of_type(value_type type);

/* The notes that `o` may need, or NULL. */
static inline const value_notes *notes_needed_by(const object *o) {
    const value_notes *notes = notes_of_type(o->type);
    return notes && (!notes->are_needed || notes->are_needed(o)) ? notes : NULL;
}

/* Notes as they were found. */
typedef struct {
    slice tag, body;
    value_type type; /* whose they are, or TYPE_LIMIT for the server's and unknown ones */
    slice key;       /* only from an ECHO */
} found_notes;

/* Whether these are notes at all. */
bool notes_in_aux(slice name, slice value, found_notes *found);
bool notes_in_echo(slice argument, found_notes *found);
bool notes_in_payload(slice after_value, value_type type, found_notes *found);

/* Applies a type's notes to `o`, and the server's to `into`. With no `o`, a type's are only checked for their version.
 * Returns NULL, or the cause, which is valid until the next call. */
const char *notes_apply(const found_notes *found, object *o, keyspace *into);
