/* Streams in snapshots and DUMP payloads. */
#pragma once

#include "rdb/format.h"
#include "rdb/input.h"
#include "rdb/output.h"
#include "stream/stream.h"

/* As type 15. */
void rdb_write_stream(rdb_out *out, const stream *s);
/* Any of the stream types. NULL once `in` has failed. */
stream *rdb_read_stream(rdb_in *in, rdb_type type);

/* Appends the state that type 15 has no place for, with its version first. Returns false if there is none. */
bool rdb_stream_extras(const stream *s, buf *out);
/* Returns false if they are damaged. */
bool rdb_apply_stream_extras(stream *s, slice extras);
