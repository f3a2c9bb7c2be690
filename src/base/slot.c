#include "base/slot.h"

enum { POLYNOMIAL = 0x1021, STRIDE = 8 };

/* CRC-16/XMODEM of a byte that is followed by 0 to 7 zero bytes. */
static uint16_t remainders[STRIDE][256];

__attribute__((constructor)) static void fill_remainders(void) {
    for (unsigned byte = 0; byte < 256; byte++) {
        unsigned crc = byte << 8;
        for (size_t zeros = 0; zeros < STRIDE; zeros++) {
            for (int bit = 0; bit < 8; bit++) crc = (crc << 1 ^ (crc & 0x8000 ? POLYNOMIAL : 0)) & 0xffff;
            remainders[zeros][byte] = (uint16_t)crc;
        }
    }
}

ALWAYS_INLINE unsigned crc_of_word(uint64_t word) {
    unsigned crc = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < STRIDE; i++) crc ^= remainders[STRIDE - 1 - i][(uint8_t)(word >> 8 * i)];
    return crc;
}

ALWAYS_INLINE uint64_t opening_braces(uint64_t word) {
    const uint64_t ones = UINT64_MAX / 255;
    word ^= '{' * ones;
    return (word - ones) & ~word & 0x80 * ones;
}

/* Zeros in front leave this CRC as it is, so the odd bytes go first, as one padded word. */
ALWAYS_INLINE unsigned crc_of(slice bytes, bool *has_brace) {
    if (!bytes.len) return 0;
    size_t padding = -bytes.len & (STRIDE - 1), at = STRIDE - padding;
    uint64_t word = (bytes.len >= STRIDE ? load_le64(bytes.ptr) : load_le_partial(bytes.ptr, at)) << 8 * padding;
    uint64_t braces = opening_braces(word);
    unsigned crc = crc_of_word(word);
    for (; at < bytes.len; at += STRIDE) {
        word = load_le64(bytes.ptr + at);
        braces |= opening_braces(word);
        crc = crc_of_word(word ^ __builtin_bswap16((uint16_t)crc));
    }
    *has_brace = braces != 0;
    return crc;
}

slice slot_tag_of(slice key) {
    const char *open = memchr(key.ptr, '{', key.len);
    if (!open++) return key;
    const char *close = memchr(open, '}', (size_t)(key.ptr + key.len - open));
    return close && close > open ? (slice){open, (size_t)(close - open)} : key;
}

static NOINLINE unsigned slot_of_tag(slice key) {
    bool has_brace;
    return crc_of(slot_tag_of(key), &has_brace) % SLOT_COUNT;
}

unsigned slot_of(slice key) {
    enum { SHORT_KEY = 64 };
    bool may_have_tag = key.len > SHORT_KEY;
    unsigned crc = may_have_tag ? 0 : crc_of(key, &may_have_tag);
    return may_have_tag ? slot_of_tag(key) : crc % SLOT_COUNT;
}
