/* A stream as commands of 5.0, followed by notes (stream/notes.h) for what those cannot say. Nothing is lost. */
#pragma once

#include "rdb/output.h"
#include "stream/stream.h"

/* The key must not exist where they are replayed. */
void rewrite_stream(rdb_out *out, slice key, const stream *s);
