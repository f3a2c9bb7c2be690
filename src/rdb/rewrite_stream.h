/* A stream as the commands that rebuild it. */
#pragma once

#include "rdb/output.h"
#include "stream/stream.h"

void rewrite_stream(rdb_out *out, slice key, const stream *s);

/* The same in steps of about a thousand entries. Between steps it holds no pointer into the stream. */
typedef struct stream_rewriter stream_rewriter;

/* `out` and `key` must outlive it. */
stream_rewriter *stream_rewriter_new(rdb_out *out, slice key);
void stream_rewriter_free(stream_rewriter *w);

/* Optional steps, between which the stream may change in any way but for a fall of its last ID. Returns true if it has
 * caught up with the entries. */
bool stream_rewrite_ahead(stream_rewriter *w, const stream *s);
/* From the first of these on, the stream must stand still. Returns true once the commands give all of it. */
bool stream_rewrite_step(stream_rewriter *w, const stream *s);
