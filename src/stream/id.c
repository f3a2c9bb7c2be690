#include "stream/id.h"

#include <errno.h>
#include <stdlib.h>

#include "base/mem.h"

static NOINLINE bool parse_any(slice text, uint64_t missing_seq, stream_id *id) {
    const char *dash = text.len ? memchr(text.ptr, '-', text.len) : NULL;
    size_t ms_len = dash ? (size_t)(dash - text.ptr) : text.len;
    stream_id parsed = {0, missing_seq};
    if (!num_parse_u64((slice){text.ptr, ms_len}, &parsed.ms)) return false;
    if (dash && !num_parse_u64(slice_from(text, ms_len + 1), &parsed.seq)) return false;
    *id = parsed;
    return true;
}

static bool parse_lax_number(slice text, uint64_t *value) {
    int64_t negative;
    if (num_parse_i64(text, &negative) && negative < 0) return false;
    char *copy = slice_dup(text), *end;
    errno = 0;
    *value = strtoull(copy, &end, 10);
    bool parsed = !errno && end > copy && !*end;
    mem_free(copy);
    return parsed;
}

bool stream_id_parse_lax(slice text, uint64_t missing_seq, stream_id *id) {
    if (!text.len) return false;
    text.len = strnlen(text.ptr, text.len);
    const char *dash = memchr(text.ptr, '-', text.len);
    size_t ms_len = dash ? (size_t)(dash - text.ptr) : text.len;
    *id = (stream_id){0, missing_seq};
    return parse_lax_number((slice){text.ptr, ms_len}, &id->ms) &&
           (!dash || parse_lax_number(slice_from(text, ms_len + 1), &id->seq));
}

/* The last `count` (1 to 8) bytes before `end`, which has 8 before it. */
ALWAYS_INLINE bool parse_ending_at(const char *end, size_t count, uint64_t *value) {
    uint64_t kept = UINT64_MAX << (64 - 8 * count);
    return num_parse_eight((load_le64(end - 8) & kept) | (0x3030303030303030 & ~kept), value);
}

bool stream_id_parse(slice text, uint64_t missing_seq, stream_id *id) {
    /* Every ID that the clock gives from 2001 to 2286 has this many digits before the dash. */
    enum { CLOCK_DIGITS = 13 };
    size_t seq_len = text.len - CLOCK_DIGITS - 1;
    uint64_t high, low, seq;
    if (seq_len - 1 >= 8 || text.ptr[CLOCK_DIGITS] != '-') return parse_any(text, missing_seq, id);
    if (!num_parse_eight(load_le64(text.ptr), &high) ||
        !parse_ending_at(text.ptr + CLOCK_DIGITS, CLOCK_DIGITS - 8, &low)) {
        return false;
    }
    seq = (uint64_t)(uint8_t)text.ptr[CLOCK_DIGITS + 1] - '0';
    if (seq_len == 1 ? seq > 9 : !parse_ending_at(text.ptr + text.len, seq_len, &seq)) return false;
    *id = (stream_id){high * 100000 + low, seq};
    return true;
}

char *stream_id_print_afresh(stream_id_printer *p, char *out, stream_id id) {
    enum { SPAN = 10000 };
    char *end = num_format_u64(out, id.ms);
    if (id.ms >= SPAN) {
        p->floor = id.ms - id.ms % SPAN;
        p->span = SPAN;
        p->prefix_len = (size_t)(end - out) - 4;
        copy_bytes(p->prefix, out, p->prefix_len);
    }
    *end++ = '-';
    return num_format_u64(end, id.seq);
}
