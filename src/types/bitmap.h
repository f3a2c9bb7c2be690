/* Strings as arrays of bits. Bit 0 is the most significant of the first byte, and bits past the end are zero. */
#pragma once

#include "base/slice.h"

/* A field of 1 to 64 bits, as an unsigned number. bitmap_put needs the bytes to be there. */
uint64_t bitmap_get(slice bytes, uint64_t offset, unsigned width);
void bitmap_put(char *bytes, uint64_t offset, unsigned width, uint64_t value);

/* From `first` up to, and without, `end`. It must lie within the bytes. */
typedef struct {
    uint64_t first, end;
} bit_range;

uint64_t bitmap_count(slice bytes, bit_range range);
/* The position of the first such bit, or the range's end. */
uint64_t bitmap_find(slice bytes, bit_range range, bool bit);

typedef enum {
    BITMAP_AND,
    BITMAP_OR,
    BITMAP_XOR,
    BITMAP_NOT,
    BITMAP_DIFF,  /* in the first source and in no other */
    BITMAP_DIFF1, /* in another source, and not in the first */
    BITMAP_ANDOR, /* in the first source and in another */
    BITMAP_ONE    /* in exactly one source */
} bitmap_operation;
/* Fills `len` bytes, which are no shorter than any of the `count` sources. */
void bitmap_combine(char *bytes, size_t len, bitmap_operation operation, const slice *sources, size_t count);
