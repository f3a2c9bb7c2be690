/* Stream IDs. Every value is an ordinary ID: none stands for "unset" or "new entries". */
#pragma once

#include "base/num.h"

typedef struct {
    uint64_t ms, seq;
} stream_id;

#define STREAM_ID_MIN ((stream_id){0, 0})
#define STREAM_ID_MAX ((stream_id){UINT64_MAX, UINT64_MAX})

enum { STREAM_ID_SIZE = 2 * NUM_INT_SIZE }; /* room for an ID as text */

ALWAYS_INLINE bool stream_id_equal(stream_id a, stream_id b) { return a.ms == b.ms && a.seq == b.seq; }
ALWAYS_INLINE bool stream_id_less(stream_id a, stream_id b) { return a.ms < b.ms || (a.ms == b.ms && a.seq < b.seq); }
static inline bool stream_id_is_zero(stream_id id) { return (id.ms | id.seq) == 0; }
static inline stream_id stream_id_lower(stream_id a, stream_id b) { return stream_id_less(b, a) ? b : a; }

/* Step to the neighbouring ID. They return false, and leave `id` alone, when there is none. */
static inline bool stream_id_increment(stream_id *id) {
    if (stream_id_equal(*id, STREAM_ID_MAX)) return false;
    if (++id->seq == 0) id->ms++;
    return true;
}
static inline bool stream_id_decrement(stream_id *id) {
    if (stream_id_is_zero(*id)) return false;
    if (id->seq-- == 0) id->ms--;
    return true;
}

/* "ms-seq", or "ms" with `missing_seq`. Digits only; false on anything else and on overflow. */
bool stream_id_parse(slice text, uint64_t missing_seq, stream_id *id);
/* As Redis reads one: each half may also have blanks and a sign in front, and a NUL ends the text. */
bool stream_id_parse_lax(slice text, uint64_t missing_seq, stream_id *id);

/* Writes at `out`, which has STREAM_ID_SIZE bytes of room, and returns the end. */
static inline char *stream_id_format(char *out, stream_id id) {
    out = num_format_u64(out, id.ms);
    *out++ = '-';
    return num_format_u64(out, id.seq);
}

/* Formats a run of nearby IDs faster, by keeping the leading digits that they share. Start from all zero. */
typedef struct {
    uint64_t floor, span; /* the text serves ms in [floor, floor + span) */
    size_t prefix_len;
    char prefix[NUM_INT_SIZE];
} stream_id_printer;

char *stream_id_print_afresh(stream_id_printer *p, char *out, stream_id id);

/* As stream_id_format. */
ALWAYS_INLINE char *stream_id_print(stream_id_printer *p, char *out, stream_id id) {
    uint64_t rest = id.ms - p->floor;
    if (unlikely(rest >= p->span || id.ms < p->floor)) return stream_id_print_afresh(p, out, id);
    memcpy(out, p->prefix, sizeof p->prefix);
    out += p->prefix_len;
    uint32_t hundreds = (uint32_t)rest * 5243 >> 19;
    uint32_t pairs = hundreds | ((uint32_t)rest - 100 * hundreds) << 16;
    uint32_t tens = (pairs * 103 >> 10) & 0x000f000f;
    store_le32(out, (tens | (pairs - 10 * tens) << 8) + 0x30303030);
    out[4] = '-';
    if (id.seq >= 10) return num_format_u64(out + 5, id.seq);
    out[5] = (char)('0' + id.seq);
    return out + 6;
}
