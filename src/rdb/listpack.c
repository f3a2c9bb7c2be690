#include "rdb/listpack.h"

enum { STRING_32 = 0xF0, INT_16 = 0xF1, INT_64 = 0xF4 };

/* The bytes of the integers marked INT_16 to INT_64. */
static const uint8_t int_widths[] = {2, 3, 4, 8};

/* An element is followed by its size, in this many 7-bit groups. At 2^14 - 1, 2^21 - 1 and 2^28 - 1, Redis up to 7.0
 * uses one group more than needed, and later versions do not. This is the older rule. */
static size_t back_length_width(uint64_t size) {
    if (size < 128) return 1;
    size_t width = 2;
    while (width < 5 && size >= (UINT64_C(1) << 7 * width) - 1) width++;
    return width;
}

reader listpack_open(slice bytes) {
    reader r = reader_over(bytes);
    if (bytes.len <= LISTPACK_HEADER_SIZE || load_le32(bytes.ptr) != bytes.len || (uint8_t)r.end[-1] != LISTPACK_END) {
        reader_fail(&r);
        return r;
    }
    r.at += LISTPACK_HEADER_SIZE;
    r.end--;
    return r;
}

static void skip_back_length(reader *r, uint64_t size) {
    size_t width = back_length_width(size);
    uint64_t stored = reader_byte(r);
    if (stored && width > 1 && size >> 7 * (width - 1) == 0) width--; /* the later rule */
    while (--width) stored = stored << 7 | (reader_byte(r) ^ 0x80U);
    if (stored != size) reader_fail(r);
}

packed_item listpack_next_long(reader *r) {
    const char *start = r->at;
    packed_item item = {0};
    unsigned first = reader_byte(r);
    if (first >= LISTPACK_STRING_12 && first < STRING_32) {
        item.text = reader_take(r, (first & 0x0f) << 8 | reader_byte(r));
    } else if (first == STRING_32) {
        item.text = reader_take(r, reader_le(r, 4));
    } else if (first >= INT_16 && first <= INT_64) {
        item.number = reader_le_signed(r, int_widths[first - INT_16]);
    } else {
        reader_fail(r); /* unknown, or a short form that listpack_next has turned down */
    }
    skip_back_length(r, (uint64_t)(r->at - start));
    return r->failed ? (packed_item){0} : item;
}

char *listpack_put_long_int(char *out, int64_t value) {
    size_t size = 2;
    if (value >= -4096 && value < 4096) {
        store_be16(out, (uint16_t)(LISTPACK_INT_13 << 8 | ((uint64_t)value & 0x1fff)));
    } else {
        int form = value == (int16_t)value                  ? 0
                   : value >= -(1 << 23) && value < 1 << 23 ? 1
                   : value == (int32_t)value                ? 2
                                                            : 3;
        *out = (char)(INT_16 + form);
        store_le64(out + 1, (uint64_t)value);
        size = 1 + (size_t)int_widths[form];
    }
    out[size] = (char)size;
    return out + size + 1;
}

char *listpack_put_long_string(char *out, slice bytes) {
    size_t header = bytes.len < 4096 ? 2 : 5, size = header + bytes.len;
    if (header == 2) {
        store_be16(out, (uint16_t)(LISTPACK_STRING_12 << 8 | bytes.len));
    } else {
        *out = (char)STRING_32;
        store_le32(out + 1, (uint32_t)bytes.len);
    }
    out = copy_bytes(out + header, bytes.ptr, bytes.len);
    size_t group = back_length_width(size) - 1;
    *out++ = (char)(size >> 7 * group);
    while (group--) *out++ = (char)(size >> 7 * group | 0x80);
    return out;
}

slice listpack_seal(char *start, char *end, size_t count) {
    size_t size = (size_t)(end - start) + 1;
    *end = (char)LISTPACK_END;
    store_le32(start, (uint32_t)size);
    store_le16(start + 4, (uint16_t)min_size(count, LISTPACK_MANY));
    return (slice){start, size};
}
