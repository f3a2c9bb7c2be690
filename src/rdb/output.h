/* A buffered writer of RDB data, or of commands for an AOF. After the sink fails, writes are dropped and `error`
 * stays set, so callers check once at the end; a long loop may check it to stop early. */
#pragma once

#include "base/buf.h"

/* Takes all of `bytes`. Returns 0 or the errno. */
typedef int rdb_sink(void *context, slice bytes);

typedef struct {
    buf pending; /* may be appended to directly; call rdb_out_spill from time to time */
    int error;

    rdb_sink *sink;
    void *context;
    bool summing;
    uint64_t checksum;
    buf scratch;
    size_t untried_bytes, compress_pause; /* what is left of a pause in compression, and the next one in strings */
} rdb_out;

enum { RDB_OUT_BATCH = 256 << 10 };

/* With no sink, everything stays in `pending`. */
static inline rdb_out rdb_out_to(rdb_sink *sink, void *context) { return (rdb_out){.sink = sink, .context = context}; }
/* Flushes and frees. Returns 0 or the sink's errno. */
int rdb_out_finish(rdb_out *out);

void rdb_out_flush(rdb_out *out);
static inline void rdb_out_spill(rdb_out *out) {
    if (unlikely(out->pending.len >= RDB_OUT_BATCH)) rdb_out_flush(out);
}

/* Between these two, what goes to the sink is summed; the second writes the sum, or 0 if the first was not called. */
void rdb_out_start_checksum(rdb_out *out);
void rdb_write_checksum(rdb_out *out);

void rdb_write_bytes(rdb_out *out, slice bytes);
void rdb_write_len(rdb_out *out, uint64_t len);
/* As an integer, compressed or plain, whichever suits. Compression follows `rdbcompression`, and pauses while it is
 * not paying. */
void rdb_write_string(rdb_out *out, slice bytes);

void rdb_write_aux(rdb_out *out, const char *name, slice value);

static inline void rdb_write_byte(rdb_out *out, uint8_t byte) { buf_add_char(&out->pending, (char)byte); }
/* A time is one rdb_write_le64; a raw ID is two rdb_write_be64. */
static inline void rdb_write_le64(rdb_out *out, uint64_t value) {
    store_le64(buf_room(&out->pending, 8), value);
    out->pending.len += 8;
    rdb_out_spill(out);
}
static inline void rdb_write_be64(rdb_out *out, uint64_t value) { rdb_write_le64(out, __builtin_bswap64(value)); }
