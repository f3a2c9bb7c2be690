#include "types/bitmap.h"

uint64_t bitmap_get(slice bytes, uint64_t offset, unsigned width) {
    uint64_t value = 0;
    for (uint64_t bit = offset; bit < offset + width; bit++) {
        uint8_t byte = bit / 8 < bytes.len ? (uint8_t)bytes.ptr[bit / 8] : 0;
        value = value << 1 | ((unsigned)byte >> (7 - bit % 8) & 1);
    }
    return value;
}

void bitmap_put(char *bytes, uint64_t offset, unsigned width, uint64_t value) {
    for (uint64_t bit = offset + width; bit-- > offset; value >>= 1) {
        unsigned mask = 0x80U >> bit % 8, byte = (uint8_t)bytes[bit / 8];
        bytes[bit / 8] = (char)(value & 1 ? byte | mask : byte & ~mask);
    }
}

/* The builtin is a library call where the instruction cannot be assumed. */
static uint64_t ones_in(uint64_t word) {
    const uint64_t each = UINT64_C(0x0101010101010101);
    word -= word >> 1 & each * 0x55;
    word = (word & each * 0x33) + (word >> 2 & each * 0x33);
    return ((word + (word >> 4)) & each * 0x0f) * each >> 56;
}

static uint64_t count_in_bytes(slice bytes) {
    uint64_t count = 0;
    size_t at = 0;
    for (; at + 8 <= bytes.len; at += 8) count += ones_in(load_le64(bytes.ptr + at));
    return count + ones_in(load_le_partial(bytes.ptr + at, bytes.len - at));
}

uint64_t bitmap_count(slice bytes, bit_range range) {
    slice whole_bytes = {bytes.ptr + range.first / 8, range.end / 8 - range.first / 8};
    return count_in_bytes(whole_bytes) + ones_in(bitmap_get(bytes, range.end / 8 * 8, range.end % 8)) -
           ones_in(bitmap_get(bytes, range.first / 8 * 8, range.first % 8));
}

uint64_t bitmap_find(slice bytes, bit_range range, bool bit) {
    uint64_t none = bit ? 0 : UINT64_MAX;
    size_t at = range.first / 8, end = (range.end + 7) / 8;
    for (unsigned mask = 0xffU >> range.first % 8; at < end; mask = 0xff) {
        unsigned wanted = ((uint8_t)bytes.ptr[at] ^ (uint8_t)none) & mask;
        if (wanted) return min_size(at * 8 + (size_t)__builtin_clz(wanted) - 24, range.end);
        for (at++; at + 8 <= end && load_le64(bytes.ptr + at) == none;) at += 8;
    }
    return range.end;
}

/* A block of the result is finished before the next, so that it stays in the cache. */
enum { BLOCK_WORDS = 512, BLOCK_BYTES = BLOCK_WORDS * 8 };

static void load_block(uint64_t *words, size_t word_count, slice source, size_t at) {
    size_t size = at < source.len ? min_size(source.len - at, word_count * 8) : 0;
    if (size) memcpy(words, source.ptr + at, size);
    memset((char *)words + size, 0, word_count * 8 - size);
}

/* `repeated` gathers the bits that came more than once, for ONE. */
static void fold_block(uint64_t *total, uint64_t *repeated, const uint64_t *next, size_t count,
                       bitmap_operation operation) {
    switch (operation) {
    case BITMAP_AND:
    case BITMAP_ANDOR:
        for (size_t i = 0; i < count; i++) total[i] &= next[i];
        break;
    case BITMAP_OR:
        for (size_t i = 0; i < count; i++) total[i] |= next[i];
        break;
    case BITMAP_XOR:
        for (size_t i = 0; i < count; i++) total[i] ^= next[i];
        break;
    case BITMAP_NOT:
        for (size_t i = 0; i < count; i++) total[i] = ~next[i];
        break;
    case BITMAP_DIFF:
        for (size_t i = 0; i < count; i++) total[i] = next[i] & ~total[i];
        break;
    case BITMAP_DIFF1:
        for (size_t i = 0; i < count; i++) total[i] &= ~next[i];
        break;
    case BITMAP_ONE:
        for (size_t i = 0; i < count; i++) {
            repeated[i] |= total[i] & next[i];
            total[i] = (total[i] | next[i]) & ~repeated[i];
        }
        break;
    }
}

/* The sources are folded from the last to the first, which DIFF, DIFF1 and ANDOR set against the union of the rest. */
void bitmap_combine(char *bytes, size_t len, bitmap_operation operation, const slice *sources, size_t count) {
    bool unites_rest = operation == BITMAP_DIFF || operation == BITMAP_DIFF1 || operation == BITMAP_ANDOR;
    uint64_t total[BLOCK_WORDS], repeated[BLOCK_WORDS], next[BLOCK_WORDS];
    for (size_t at = 0; at < len; at += BLOCK_BYTES) {
        size_t size = min_size(len - at, BLOCK_BYTES), words = (size + 7) / 8;
        memset(total, operation == BITMAP_AND ? 0xff : 0, words * 8);
        if (operation == BITMAP_ONE) memset(repeated, 0, words * 8);
        for (size_t i = count; i-- > 0;) {
            load_block(next, words, sources[i], at);
            fold_block(total, repeated, next, words, unites_rest && i > 0 ? BITMAP_OR : operation);
        }
        memcpy(bytes + at, total, size);
    }
}
