#include "stream/id.h"

/* Eight digits at once; false if one of the bytes is something else. */
static bool parse_eight(const char *text, uint64_t *value) {
    uint64_t digits = load_le64(text) ^ UINT64_C(0x3030303030303030);
    if (((digits + UINT64_C(0x7676767676767676)) | digits) & UINT64_C(0x8080808080808080)) return false;
    digits = (digits * 10 + (digits >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    digits = (digits * 100 + (digits >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *value = (digits * 10000 + (digits >> 32)) & UINT32_MAX;
    return true;
}

/* Returns the end of the digits, or NULL if there are none or they overflow. */
ALWAYS_INLINE const char *parse_number(const char *start, const char *end, uint64_t *number) {
    enum { SAFE_DIGITS = 19 };
    const char *at = start;
    uint64_t value = 0;
    if (end - at >= 8 && parse_eight(at, &value)) at += 8;
    for (unsigned digit; at < end && (digit = (unsigned)(uint8_t)*at - '0') < 10; at++) value = value * 10 + digit;
    if (unlikely(at - start > SAFE_DIGITS))
        return num_parse_u64((slice){start, (size_t)(at - start)}, number) ? at : NULL;
    *number = value;
    return at == start ? NULL : at;
}

bool stream_id_parse(slice text, uint64_t missing_seq, stream_id *id) {
    const char *end = text.ptr + text.len;
    stream_id parsed = {0, missing_seq};
    const char *at = parse_number(text.ptr, end, &parsed.ms);
    if (at && at < end && *at == '-') at = parse_number(at + 1, end, &parsed.seq);
    if (!at || at != end) return false;
    *id = parsed;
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
