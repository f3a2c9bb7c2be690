#include "metrics/text.h"

#include <xxhash.h>

enum { LONGEST_LABEL = 256 };

void metric_add_heading(buf *out, const char *name, const char *help) {
    buf_printf(out, "# HELP " METRIC_PREFIX "%s %s\n# TYPE " METRIC_PREFIX "%s %s\n", name, help, name,
               slice_ends_with(slice_of(name), SLICE("_total")) ? "counter" : "gauge");
}

/* The size of the printable UTF-8 character at the start, or 0. */
static size_t character_size(slice text) {
    static const uint32_t lowest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *bytes = (const unsigned char *)text.ptr;
    if (bytes[0] < 0x80) return bytes[0] >= ' ' && bytes[0] != 0x7f;
    size_t size = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || size > text.len) return 0;
    uint32_t code = bytes[0] & (0x7fu >> size);
    for (size_t i = 1; i < size; i++) {
        if ((bytes[i] & 0xc0) != 0x80) return 0;
        code = code << 6 | (bytes[i] & 0x3fu);
    }
    return code >= lowest[size] && code <= 0x10ffff && (code < 0xd800 || code > 0xdfff) ? size : 0;
}

void metric_add_label_value(buf *out, slice bytes) {
    for (slice rest = {bytes.ptr, min_size(bytes.len, LONGEST_LABEL)}; rest.len;) {
        size_t size = slice_starts_with(rest, SLICE("\\x")) ? 0 : character_size(rest);
        if (size == 0) buf_printf(out, "\\\\x%02x", (unsigned char)rest.ptr[0]);
        if (size && (rest.ptr[0] == '\\' || rest.ptr[0] == '"')) buf_add_char(out, '\\');
        buf_add(out, rest.ptr, size);
        rest = slice_from(rest, size ? size : 1);
    }
    if (bytes.len > LONGEST_LABEL)
        buf_printf(out, "\\\\x..%016llx", (unsigned long long)XXH3_64bits(bytes.ptr, bytes.len));
}
