/* Packed entries: strings and integers laid end to end, and the single allocation that holds a run of them.
 *
 * An entry starts and ends with the same code byte, so a run can be walked either way and no change cascades:
 *
 *     0..100    a string of that length     code, bytes, code
 *     101..103  a longer string             code, length in 1, 2 or 4 bytes, bytes, length, code
 *     104..111  an integer of 1 to 8 bytes  code, bytes, code
 *     112..127  an integer below 4096       code with the top bits, low byte, code
 *     128..255  an integer below 128        code
 *
 * A value has one encoding, so entries are equal exactly when their bytes are. Entries never come from outside. */
#pragma once

#include "base/num.h"

enum { PACK_MAX_SHORT = 100, PACK_LONG = 101, PACK_INT = 104, PACK_INT12 = 112, PACK_INT7 = 128 };

/* A value that is ready to be written or searched for. It borrows its text. */
typedef struct {
    const char *text;
    int64_t number; /* or the text's length */
    size_t width;   /* of the whole entry */
    uint8_t code;
} pack_item;

pack_item pack_item_of_number(int64_t number);
pack_item pack_item_of_long_bytes(slice bytes);

/* Never taken for a number. */
ALWAYS_INLINE pack_item pack_item_of_bytes(slice bytes) {
    if (unlikely(bytes.len > PACK_MAX_SHORT)) return pack_item_of_long_bytes(bytes);
    return (pack_item){bytes.ptr, (int64_t)bytes.len, bytes.len + 2, (uint8_t)bytes.len};
}

/* A canonical decimal becomes a number. */
ALWAYS_INLINE pack_item pack_item_of(slice text) {
    int64_t number;
    if (text.len - 1 < 20 && text.ptr[0] <= '9' && num_parse_i64(text, &number)) return pack_item_of_number(number);
    return pack_item_of_bytes(text);
}

void pack_write_other(char *at, const pack_item *item);
/* Returns the end of the entry. */
ALWAYS_INLINE char *pack_write(char *at, const pack_item *item) {
    if (likely(item->code <= PACK_MAX_SHORT)) {
        at[0] = at[item->width - 1] = (char)item->code;
        copy_bytes(at + 1, item->text, item->code);
    } else {
        pack_write_other(at, item);
    }
    return at + item->width;
}

/* The width of a long string whose code is at `code_at`. `step` is 1 from its start and -1 from its end. */
size_t pack_long_width(const char *code_at, int step);

ALWAYS_INLINE size_t pack_width_from(const char *code_at, int step) {
    size_t code = (uint8_t)*code_at;
    if (likely(code <= PACK_MAX_SHORT)) return code + 2;
    if (code >= PACK_INT12) return code >= PACK_INT7 ? 1 : 3;
    return code >= PACK_INT ? code - PACK_INT + 3 : pack_long_width(code_at, step);
}
ALWAYS_INLINE const char *pack_after(const char *entry) { return entry + pack_width_from(entry, 1); }
ALWAYS_INLINE const char *pack_before(const char *entry) { return entry - pack_width_from(entry - 1, -1); }

static inline const char *pack_skip(const char *entry, size_t count) {
    while (count--) entry = pack_after(entry);
    return entry;
}
/* The start of entry `index` in a run of `count`, walking from the nearer end. `index` may be `count`. */
const char *pack_seek(const char *start, const char *end, size_t count, size_t index);

ALWAYS_INLINE bool pack_is_number(const char *entry) { return (uint8_t)*entry >= PACK_INT; }
int64_t pack_number(const char *entry);

slice pack_read_other(const char *entry, char digits[NUM_INT_SIZE]);
/* A number is spelled into `digits`. */
ALWAYS_INLINE slice pack_read(const char *entry, char digits[NUM_INT_SIZE]) {
    size_t code = (uint8_t)*entry;
    return likely(code <= PACK_MAX_SHORT) ? (slice){entry + 1, code} : pack_read_other(entry, digits);
}

bool pack_matches_other(const char *entry, const pack_item *item);
ALWAYS_INLINE bool pack_matches(const char *entry, const pack_item *item) {
    if ((uint8_t)*entry != item->code) return false;
    if (likely(item->code <= PACK_MAX_SHORT)) return same_bytes(entry + 1, item->text, item->code);
    return pack_matches_other(entry, item);
}

/* The header of an allocation; `size` bytes follow it. Its capacity follows from its size, so it stores none. */
typedef struct {
    uint32_t tag : 3;    /* the owner's */
    uint32_t count : 29; /* the owner's */
    uint32_t size;
} pack;

static inline const char *pack_start(const pack *p) { return (const char *)(p + 1); }
static inline const char *pack_end(const pack *p) { return pack_start(p) + p->size; }

/* `size` rounded up to one of the allocator's classes: steps of 16, and later four to each doubling. */
static inline size_t pack_capacity_for(size_t size) {
    size_t step = size <= 128 ? 16 : (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

/* Free it with mem_free. */
pack *pack_new(unsigned tag);
pack *pack_copy(const pack *p);

/* Whether one more element of about `bytes` keeps the header's fields in range. */
static inline bool pack_can_take(const pack *p, size_t bytes) { return p->size + bytes < (size_t)1 << 28; }

/* Replaces the `removed` bytes at `at` with room for `added`, which may move the pack. Returns that room. */
char *pack_splice(pack **p, const char *at, size_t removed, size_t added);

/* The first of every entry, or of every other one, that equals `item`; NULL if there is none. */
const char *pack_find(const pack *p, const pack_item *item);
const char *pack_find_key(const pack *p, const pack_item *item);
