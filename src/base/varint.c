#include "base/varint.h"

void varint_add(buf *out, uint64_t number) {
    for (; number >= 0x80; number >>= 7) buf_add_char(out, (char)(number | 0x80));
    buf_add_char(out, (char)number);
}

void varint_add_string(buf *out, slice string) {
    varint_add(out, string.len);
    buf_add_slice(out, string);
}

uint64_t varint_read(reader *r) {
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = reader_byte(r);
        if (shift == 63 && byte > 1) break;
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) return number;
    }
    reader_fail(r);
    return 0;
}

slice varint_read_string(reader *r) { return reader_take(r, varint_read(r)); }
