/* A stream as an RDB value. */
#pragma once

#include "rdb/format.h"
#include "rdb/input.h"
#include "rdb/output.h"
#include "stream/stream.h"

/* As type 15. */
void rdb_write_stream(rdb_out *out, const stream *s);
/* Any of the stream types. NULL once `in` has failed. */
stream *rdb_read_stream(rdb_in *in, rdb_type type);

/* Appends the notes (stream/notes.h) that make up for what type 15 lacks. False if it lacks nothing. */
bool rdb_stream_extras(const stream *s, buf *out);
/* False if they are damaged. Those of a later version are passed over with a warning. */
bool rdb_apply_stream_extras(stream *s, slice extras);

/* The flags of an entry in a node's listpack. */
enum { RDB_ENTRY_DELETED = 1, RDB_ENTRY_SHARED_NAMES = 2, RDB_RAW_ID_SIZE = 16 };
