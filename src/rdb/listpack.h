/* Listpacks, which exist here only in files. They are read forwards, from untrusted bytes, and written in one pass. */
#pragma once

#include "base/num.h"
#include "base/reader.h"

enum {
    LISTPACK_HEADER_SIZE = 6,
    LISTPACK_INT_13 = 0xC0,
    LISTPACK_STRING_12 = 0xE0,
    LISTPACK_END = 0xFF,
    LISTPACK_OVERHEAD = 10, /* room for an integer, or for a string less its bytes */
    LISTPACK_MANY = 65535   /* the stored count for this many elements or more */
};

/* An element of a listpack or of an older packed container. */
typedef struct {
    slice text; /* `ptr` is NULL for a number */
    int64_t number;
} packed_item;

/* The element as text; a number is written into `digits`. */
static inline slice packed_text(packed_item item, char digits[NUM_INT_SIZE]) {
    return item.text.ptr ? item.text : (slice){digits, (size_t)(num_format_i64(digits, item.number) - digits)};
}

/* A reader over the elements, which has failed already if the header or the end mark is wrong. There are more
 * elements while reader_left is not 0; reading past the last one fails. The stored count is not relied on. */
reader listpack_open(slice bytes);

packed_item listpack_next_long(reader *r);

ALWAYS_INLINE packed_item listpack_next(reader *r) {
    size_t left = reader_left(r);
    if (likely(left >= 2)) {
        const uint8_t *at = (const uint8_t *)r->at;
        if (at[0] < 0x80 && at[1] == 1) {
            r->at += 2;
            return (packed_item){.number = at[0]};
        }
        size_t len = (size_t)at[0] - 0x80;
        if (len < 64 && len + 2 <= left && at[len + 1] == len + 1) {
            r->at += len + 2;
            return (packed_item){.text = {(const char *)at + 1, len}};
        }
        if (at[0] >> 5 == LISTPACK_INT_13 >> 5 && left >= 3 && at[2] == 2) {
            r->at += 3;
            return (packed_item){.number = (int64_t)(((at[0] & 0x1fU) << 8 | at[1]) ^ 0x1000) - 0x1000};
        }
        len = at[1];
        if (at[0] == LISTPACK_STRING_12 && len < 126 && len + 3 <= left && at[len + 2] == len + 2) {
            r->at += len + 3;
            return (packed_item){.text = {(const char *)at + 2, len}};
        }
    }
    reader copy = *r; /* so that the caller's reader can stay in registers */
    packed_item item = listpack_next_long(&copy);
    *r = copy;
    return item;
}

/* Fails unless the element is a number. */
ALWAYS_INLINE int64_t listpack_next_int(reader *r) {
    packed_item item = listpack_next(r);
    if (likely(!item.text.ptr)) return item.number;
    int64_t number = 0;
    if (!num_parse_i64(item.text, &number)) reader_fail(r);
    return number;
}

/* Writing: reserve the room, leave LISTPACK_HEADER_SIZE bytes, put the elements, then seal. Each returns its end. */
char *listpack_put_long_int(char *out, int64_t value);
char *listpack_put_long_string(char *out, slice bytes);

ALWAYS_INLINE char *listpack_put_int(char *out, int64_t value) {
    if (unlikely((uint64_t)value >= 128)) return listpack_put_long_int(out, value);
    store_le16(out, (uint16_t)(value | 1 << 8));
    return out + 2;
}

/* Always as a string. Every Redis reads digits stored this way. */
ALWAYS_INLINE char *listpack_put_string(char *out, slice bytes) {
    if (bytes.len >= 64) return listpack_put_long_string(out, bytes);
    *out = (char)(0x80 | bytes.len);
    out = copy_bytes(out + 1, bytes.ptr, bytes.len);
    *out = (char)(bytes.len + 1);
    return out + 1;
}

/* Writes the end mark at `end` and the header at `start`, and returns the whole. It must be under 4 GB. */
slice listpack_seal(char *start, char *end, size_t count);
