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

uint64_t bitmap_count(slice bytes) {
    uint64_t count = 0;
    size_t at = 0;
    for (; at + 8 <= bytes.len; at += 8) count += ones_in(load_le64(bytes.ptr + at));
    return count + ones_in(load_le_partial(bytes.ptr + at, bytes.len - at));
}

int64_t bitmap_find(slice bytes, bool bit) {
    uint64_t none = bit ? 0 : UINT64_MAX;
    size_t at = 0;
    while (at + 8 <= bytes.len && load_le64(bytes.ptr + at) == none) at += 8;
    for (; at < bytes.len; at++) {
        unsigned wanted = (uint8_t)bytes.ptr[at] ^ (uint8_t)none;
        if (wanted) return (int64_t)at * 8 + __builtin_clz(wanted) - 24;
    }
    return -1;
}

static uint64_t combine(uint64_t a, bitmap_operation operation, uint64_t b) {
    if (operation == BITMAP_AND) return a & b;
    if (operation == BITMAP_OR) return a | b;
    return operation == BITMAP_XOR ? a ^ b : ~b;
}

void bitmap_combine(char *bytes, size_t len, bitmap_operation operation, slice operand) {
    size_t at = 0;
    for (; at + 8 <= operand.len; at += 8) {
        store_le64(bytes + at, combine(load_le64(bytes + at), operation, load_le64(operand.ptr + at)));
    }
    for (; at < operand.len; at++) bytes[at] = (char)combine((uint8_t)bytes[at], operation, (uint8_t)operand.ptr[at]);
    if (operation == BITMAP_AND) memset(bytes + at, 0, len - at);
}
