/* RESP pieces written into memory that the caller has reserved. Each returns the end of what it wrote. */
#pragma once

#include "base/buf.h"
#include "base/num.h"

enum {
    RESP_HEADER_SIZE = NUM_INT_SIZE + 3,      /* room for resp_put_header */
    RESP_BULK_OVERHEAD = RESP_HEADER_SIZE + 2 /* room for resp_put_bulk, less the content */
};

ALWAYS_INLINE char *resp_put_crlf(char *out) {
    store_le16(out, '\r' | '\n' << 8);
    return out + 2;
}

/* `mark`, the number, CRLF. */
ALWAYS_INLINE char *resp_put_header(char *out, char mark, uint64_t number) {
    *out++ = mark;
    if (number < 10) {
        *out++ = (char)('0' + number);
    } else if (number < 100) {
        *out++ = (char)('0' + (unsigned)number / 10);
        *out++ = (char)('0' + (unsigned)number % 10);
    } else {
        out = num_format_u64(out, number);
    }
    return resp_put_crlf(out);
}

ALWAYS_INLINE char *resp_put_bulk(char *out, slice bytes) {
    return resp_put_crlf(copy_bytes(resp_put_header(out, '$', bytes.len), bytes.ptr, bytes.len));
}

/* The same, appended to a buffer. A command is an array header and that many bulks. */
static inline void resp_add_array(buf *out, size_t count) {
    buf_end_at(out, resp_put_header(buf_room(out, RESP_HEADER_SIZE), '*', count));
}
static inline void resp_add_bulk(buf *out, slice bytes) {
    buf_end_at(out, resp_put_bulk(buf_room(out, bytes.len + RESP_BULK_OVERHEAD), bytes));
}

static inline void resp_add_bulk_int(buf *out, int64_t value) {
    char digits[NUM_INT_SIZE];
    resp_add_bulk(out, (slice){digits, (size_t)(num_format_i64(digits, value) - digits)});
}

static inline void resp_add_command(buf *out, const slice *words, size_t count) {
    resp_add_array(out, count);
    for (size_t i = 0; i < count; i++) resp_add_bulk(out, words[i]);
}

/* Both arguments of a (words, count) parameter pair, from a list of slices. */
#define WORDS(...) (const slice[]){__VA_ARGS__}, countof(((const slice[]){__VA_ARGS__}))
