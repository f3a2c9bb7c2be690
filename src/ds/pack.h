/* Packed entries: strings and integers laid end to end, and the single allocation that holds a run of them.
 *
 * An entry starts with a code byte:
 *
 *     0..100    a string of that length     code, bytes
 *     101..103  a longer string             code, length in 1, 2 or 4 bytes, bytes
 *     104..111  an integer of 1 to 8 bytes  code, bytes
 *     112..127  an integer below 4096       code with the top bits, low byte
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
    return (pack_item){bytes.ptr, (int64_t)bytes.len, bytes.len + 1, (uint8_t)bytes.len};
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
        at[0] = (char)item->code;
        copy_bytes(at + 1, item->text, item->code);
    } else {
        pack_write_other(at, item);
    }
    return at + item->width;
}

/* For a long string's code. */
static inline size_t pack_length_bytes(size_t code) { return (size_t)1 << (code - PACK_LONG); }
size_t pack_long_width(const char *entry) __attribute__((pure));

ALWAYS_INLINE size_t pack_width(const char *entry) {
    size_t code = (uint8_t)*entry;
    if (likely(code <= PACK_MAX_SHORT)) return code + 1;
    if (code >= PACK_INT12) return code >= PACK_INT7 ? 1 : 2;
    return code >= PACK_INT ? code - PACK_INT + 2 : pack_long_width(entry);
}
ALWAYS_INLINE const char *pack_after(const char *entry) { return entry + pack_width(entry); }

static inline const char *pack_skip(const char *entry, size_t count) {
    while (count--) entry = pack_after(entry);
    return entry;
}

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

/* The header of a run of entries. A pack has an allocation of its own, whose capacity follows from its size, or is
 * *lodged* in the spare end of another, which it leaves when it outgrows its room. The tag and the count are the
 * owner's. */
typedef struct {
    uint8_t tag : 3, lodged : 1;
    /* When lodged, the count, the size and the room. Otherwise the count, and four more bytes hold the size. */
    uint8_t figures[3];
} pack;

/* The tag of a header that has no entries after it, but something else of its owner's. */
enum { PACK_TAG_OTHER = 7 };
enum { PACK_OWN_HEADER = sizeof(pack) + 4, PACK_MOST_LODGED = UINT8_MAX };

ALWAYS_INLINE size_t pack_count(const pack *p) { return p->lodged ? p->figures[0] : load_le32(p) >> 8; }
ALWAYS_INLINE size_t pack_size(const pack *p) { return p->lodged ? p->figures[1] : load_le32(p + 1); }
ALWAYS_INLINE const char *pack_start(const pack *p) {
    return (const char *)p + (p->lodged ? sizeof(pack) : PACK_OWN_HEADER);
}
ALWAYS_INLINE const char *pack_end(const pack *p) { return pack_start(p) + pack_size(p); }
/* The unused room of a lodged pack. */
static inline size_t pack_slack(const pack *p) { return (size_t)p->figures[2] - p->figures[1]; }

/* `size` rounded up to one of the allocator's classes: steps of 16, and later four to each doubling. */
static inline size_t pack_capacity_for(size_t size) {
    size_t step = size <= 128 ? 16 : (size_t)1 << (61 - __builtin_clzll(size - 1));
    return (size + step - 1) & ~(step - 1);
}

pack *pack_new(unsigned tag);
pack *pack_copy(const pack *p);
/* Does nothing to a lodged one. */
void pack_free(pack *p);
/* Moves a pack of at most PACK_MOST_LODGED bytes into the `space` bytes at `home`, which must be enough. */
void pack_lodge(pack *p, void *home, size_t space);

/* Whether one more element of about `bytes` keeps the header's fields in range. */
static inline bool pack_can_take(const pack *p, size_t bytes) {
    return pack_size(p) + bytes < (size_t)1 << 28 && pack_count(p) < (size_t)1 << 23;
}

/* Replaces the `removed` bytes at `at` with room for `added`, which may move the pack, and adds `gained` to its count.
 * Returns that room. */
char *pack_splice(pack **p, const char *at, size_t removed, size_t added, ptrdiff_t gained);

/* The first entry that equals `item` among those that start a row of `width` (1 to 3) entries, or NULL. */
const char *pack_find_single(const pack *p, const pack_item *item);
const char *pack_find_pair(const pack *p, const pack_item *item);
const char *pack_find_triple(const pack *p, const pack_item *item);
ALWAYS_INLINE const char *pack_find(const pack *p, const pack_item *item, size_t width) {
    return width == 2 ? pack_find_pair(p, item) : width == 1 ? pack_find_single(p, item) : pack_find_triple(p, item);
}
