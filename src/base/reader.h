/* A bounded reader over untrusted bytes. A read past the end yields zeros or an empty slice and sets `failed`, which
 * stays set, so a parser may check once after several reads. Loops must check it on each turn. */
#pragma once

#include "base/slice.h"

typedef struct {
    const char *at, *end;
    bool failed;
} reader;

static inline reader reader_over(slice bytes) { return (reader){bytes.ptr, bytes.ptr + bytes.len, false}; }
static inline size_t reader_left(const reader *r) { return (size_t)(r->end - r->at); }

static inline void reader_fail(reader *r) {
    r->failed = true;
    r->at = r->end;
}

static inline slice reader_take(reader *r, uint64_t size) {
    if (unlikely(size > reader_left(r))) {
        reader_fail(r);
        return SLICE("");
    }
    r->at += size;
    return (slice){r->at - size, (size_t)size};
}

/* An unsigned number of `size` (1 to 8) bytes. */
static inline uint64_t reader_le(reader *r, size_t size) {
    slice bytes = reader_take(r, size);
    return load_le_partial(bytes.ptr, bytes.len);
}
static inline uint64_t reader_be(reader *r, size_t size) {
    return __builtin_bswap64(reader_le(r, size)) >> (64 - 8 * size);
}

/* A two's complement number of `size` (1 to 8) bytes. */
static inline int64_t reader_le_signed(reader *r, size_t size) {
    uint64_t sign = UINT64_C(1) << (8 * size - 1);
    return (int64_t)((reader_le(r, size) ^ sign) - sign);
}

static inline uint8_t reader_byte(reader *r) { return (uint8_t)reader_le(r, 1); }
