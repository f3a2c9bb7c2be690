/* A stream as an RDB value. */
#pragma once

#include "rdb/codec.h"
#include "stream/stream.h"

/* As type 15. */
void rdb_write_stream(rdb_out *out, const stream *s);
/* Any of the stream types. NULL once `in` has failed. */
stream *rdb_read_stream(rdb_in *in, rdb_type type);

extern const value_notes stream_notes;

/* The flags of an entry in a node's listpack. */
enum { RDB_ENTRY_DELETED = 1, RDB_ENTRY_SHARED_NAMES = 2, RDB_RAW_ID_SIZE = 16 };
