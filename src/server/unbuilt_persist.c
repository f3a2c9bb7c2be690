/* Weak placeholders, until the stream codec lands. */
#include "base/panic.h"
#include "persist/rewrite_stream.h"
#include "rdb/stream_codec.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
WEAK void rdb_write_stream(rdb_out *out, const stream *s) { panic("unbuilt"); }
WEAK stream *rdb_read_stream(rdb_in *in, rdb_type type) {
    rdb_in_fail(in, "unbuilt");
    return NULL;
}
WEAK bool rdb_stream_extras(const stream *s, buf *out) { return false; }
WEAK bool rdb_apply_stream_extras(stream *s, slice extras) { return false; }
WEAK void rewrite_stream(rdb_out *out, slice key, const stream *s) { panic("unbuilt"); }
