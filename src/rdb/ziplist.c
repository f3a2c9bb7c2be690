#include "rdb/ziplist.h"

#include "base/num.h"

enum { HEADER_SIZE = 10, ELEMENT_ROOM = 14 };
enum { LONG_PREVIOUS = 0xFE, SMALL_INT = 0xF1, LARGEST_SMALL_INT = 12, STRING_32 = 0x80, END_MARK = 0xFF };

static char *put_integer(char *out, int64_t value) {
    static const struct { uint8_t mark, width; } forms[] = {{0xFE, 1}, {0xC0, 2}, {0xF0, 3}, {0xD0, 4}, {0xE0, 8}};
    if (value >= 0 && value <= LARGEST_SMALL_INT) {
        *out = (char)(SMALL_INT + value);
        return out + 1;
    }
    size_t form = 0;
    for (int64_t magnitude = value < 0 ? ~value : value; magnitude >> (8 * forms[form].width - 1);) form++;
    *out = (char)forms[form].mark;
    store_le64(out + 1, (uint64_t)value);
    return out + 1 + forms[form].width;
}

static char *put_string(char *out, slice text) {
    if (text.len < 1 << 6) {
        *out++ = (char)text.len;
    } else if (text.len < 1 << 14) {
        store_be16(out, (uint16_t)(1 << 14 | text.len));
        out += 2;
    } else {
        *out = (char)STRING_32;
        store_be32(out + 1, (uint32_t)text.len);
        out += 5;
    }
    return copy_bytes(out, text.ptr, text.len);
}

void ziplist_add(ziplist *z, slice element) {
    if (z->count++ == 0) {
        z->bytes.len = z->last_size = 0;
        buf_end_at(&z->bytes, buf_room(&z->bytes, HEADER_SIZE) + HEADER_SIZE);
    }
    char *start = buf_room(&z->bytes, element.len + ELEMENT_ROOM), *out = start;
    *out++ = (char)min_size(z->last_size, LONG_PREVIOUS);
    if (z->last_size >= LONG_PREVIOUS) {
        store_le32(out, (uint32_t)z->last_size);
        out += 4;
    }
    int64_t number;
    bool is_number = element.len && element.ptr[0] <= '9' && num_parse_i64(element, &number);
    out = is_number ? put_integer(out, number) : put_string(out, element);
    z->last_size = (size_t)(out - start);
    buf_end_at(&z->bytes, out);
}

slice ziplist_seal(ziplist *z) {
    buf_add_char(&z->bytes, (char)END_MARK);
    store_le32(z->bytes.data, (uint32_t)z->bytes.len);
    store_le32(z->bytes.data + 4, (uint32_t)(z->bytes.len - 1 - z->last_size));
    store_le16(z->bytes.data + 8, (uint16_t)min_size(z->count, UINT16_MAX));
    z->count = 0;
    return buf_slice(&z->bytes);
}
