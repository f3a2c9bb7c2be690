/* Notes carry the state of a stream that 5.0's commands and files cannot: a version byte, then records that each set
 * something to an absolute value. They follow a stream in an RDB (as an AUX field) and in a DUMP payload. In the
 * command stream they travel with their key, as the one argument of an ECHO, which a stock server ignores. */
#pragma once

#include "base/buf.h"
#include "stream/group.h"
#include "stream/tokens.h"

enum { STREAM_NOTES_VERSION = 1 };

/* These add records, which describe the present state, to notes that rdb/notes.h has begun. */
void stream_note_counters(buf *out, const stream *s);    /* entries_added, max_deleted */
void stream_note_group(buf *out, const stream_group *g); /* entries_read, losses, dead letters */
void stream_note_consumer(buf *out, const stream_group *g, const stream_consumer *consumer); /* seen, active */
void stream_note_terms(buf *out, const stream_group *g);                                     /* it must have a queue */
void stream_note_rest(buf *out, const stream_group *g, stream_id id); /* nothing if it does not rest */
void stream_note_token_limits(buf *out, const stream *s); /* the stream must have them, and they precede its tokens */
void stream_note_token_totals(buf *out, const stream *s);
void stream_note_token(buf *out, const stream_token *token);

/* Adds records for all that a type 15 value loses, or with `as_commands`, all that a rewrite does. After each record it
 * calls `added`, unless that is NULL, which may send the notes off and begin them anew. */
void stream_note_all(buf *out, const stream *s, bool as_commands, void (*added)(void *context), void *context);

/* Applies untrusted notes, all or nothing. Returns NULL, or the cause. Records about a group or consumer that does not
 * exist, are passed over. */
const char *stream_notes_apply(stream *s, slice notes);
