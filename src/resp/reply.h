/* The typed reply sink. Handlers say what a value is; the sink encodes it as RESP2 or RESP3, straight into one buffer.
 * Scripts and replay read their replies back from a RESP2 sink. */
#pragma once

#include "resp/encode.h"

typedef struct {
    buf out;
    size_t limit;    /* the most that `out` may hold; 0 for no limit of its own */
    uint64_t errors; /* error replies so far */
    bool resp3;
    /* The limit was passed or memory ran out: `out` is garbage from then on and the client will be closed. A handler
     * whose reply is not bounded by stored data must check this as it goes. */
    bool overflowed;
} reply;

void reply_grow(reply *r, size_t more);
/* How often a sink has needed more room on this thread. A module's threads write replies too. */
extern _Thread_local uint64_t reply_growths;

/* For hot loops: where up to `size` bytes of resp_put_* output can go. Follow it with reply_end_at. `size` must be
 * bounded by data that the server holds. */
ALWAYS_INLINE char *reply_room(reply *r, size_t size) {
    if (unlikely(r->out.cap - r->out.len <= size)) reply_grow(r, size);
    return r->out.data + r->out.len;
}
ALWAYS_INLINE void reply_end_at(reply *r, const char *end) { buf_end_at(&r->out, end); }

/* Bytes that are already encoded. */
ALWAYS_INLINE void reply_encoded(reply *r, slice bytes) {
    reply_end_at(r, copy_bytes(reply_room(r, bytes.len), bytes.ptr, bytes.len));
}
/* The same for a whole frame that another client sized. Past the limit, nothing is copied. */
void reply_frame(reply *r, slice frame);

ALWAYS_INLINE void reply_header(reply *r, char mark, uint64_t number) {
    reply_end_at(r, resp_put_header(reply_room(r, RESP_HEADER_SIZE), mark, number));
}

/* Scalars. */
static inline void reply_ok(reply *r) { reply_encoded(r, SLICE("+OK\r\n")); }
void reply_int(reply *r, int64_t value);
void reply_bulk(reply *r, slice bytes);
static inline void reply_text(reply *r, const char *text) { reply_bulk(r, slice_of(text)); }
void reply_bulk_int(reply *r, int64_t value);
/* A bulk string in RESP2. */
void reply_double(reply *r, double value);
/* The same for a number that is spelled out already. */
void reply_double_text(reply *r, slice text);
/* Text for people, such as INFO: a bulk string in RESP2. */
void reply_verbatim(reply *r, slice text);
/* RESP2 has two nulls, $-1 and *-1. */
static inline void reply_null(reply *r) { reply_encoded(r, r->resp3 ? SLICE("_\r\n") : SLICE("$-1\r\n")); }
static inline void reply_null_array(reply *r) { reply_encoded(r, r->resp3 ? SLICE("_\r\n") : SLICE("*-1\r\n")); }

/* One-line replies. CR and LF become spaces. An error's text starts with its code: "ERR ...", "WRONGTYPE ...". */
void reply_status(reply *r, slice text);
void reply_statusf(reply *r, const char *format, ...) PRINTF_LIKE(2, 3);
void reply_error_slice(reply *r, slice text);
void reply_error(reply *r, const char *text);
void reply_errorf(reply *r, const char *format, ...) PRINTF_LIKE(2, 3);
void reply_verrorf(reply *r, const char *format, va_list args) PRINTF_LIKE(2, 0);

/* Aggregates: the header, then that many items (for a map, that many pairs). In RESP2 all are flat arrays. */
static inline void reply_array(reply *r, size_t count) { reply_header(r, '*', count); }
static inline void reply_set(reply *r, size_t count) { reply_header(r, r->resp3 ? '~' : '*', count); }
static inline void reply_push(reply *r, size_t count) { reply_header(r, r->resp3 ? '>' : '*', count); }
static inline void reply_map(reply *r, size_t pairs) {
    reply_header(r, r->resp3 ? '%' : '*', r->resp3 ? pairs : 2 * pairs);
}

/* Two aggregates whose nesting depends on the protocol. Call reply_next_pair before each pair.
 * PAIRS is [a, 1, b, 2] in RESP2 and [[a, 1], [b, 2]] in RESP3: members with scores.
 * KEYED is [[a, 1], [b, 2]] in RESP2 and {a: 1, b: 2} in RESP3: XREAD. */
typedef enum { SHAPE_ARRAY, SHAPE_SET, SHAPE_MAP, SHAPE_PAIRS, SHAPE_KEYED } reply_shape;
void reply_aggregate(reply *r, reply_shape shape, size_t count);
static inline void reply_next_pair(reply *r, reply_shape shape) {
    if (shape == (r->resp3 ? SHAPE_PAIRS : SHAPE_KEYED)) reply_array(r, 2);
}

/* An aggregate whose count is known only afterwards. Close them innermost first. The items move only if the count
 * has more or fewer digits than `expected`. */
typedef struct {
    size_t at;
    uint8_t header_size;
    reply_shape shape;
} reply_opening;
reply_opening reply_open(reply *r, reply_shape shape, size_t expected);
void reply_close(reply *r, reply_opening opening, size_t count);
/* Takes back the aggregate and everything after it. */
void reply_cancel(reply *r, reply_opening opening);
/* Takes back what was written since `out.len` was `mark`. */
static inline void reply_truncate(reply *r, size_t mark) { r->out.len = min_size(r->out.len, mark); }
