/* Strings as arrays of bits. Bit 0 is the most significant of the first byte, and bits past the end are zero. */
#pragma once

#include "base/slice.h"

/* A field of 1 to 64 bits, as an unsigned number. bitmap_put needs the bytes to be there. */
uint64_t bitmap_get(slice bytes, uint64_t offset, unsigned width);
void bitmap_put(char *bytes, uint64_t offset, unsigned width, uint64_t value);

uint64_t bitmap_count(slice bytes);
/* The position of the first such bit within `bytes`, or -1. */
int64_t bitmap_find(slice bytes, bool bit);

typedef enum { BITMAP_AND, BITMAP_OR, BITMAP_XOR, BITMAP_NOT } bitmap_operation;
/* Combines `operand`, which is no longer, into `len` bytes. For NOT they become its inverse. */
void bitmap_combine(char *bytes, size_t len, bitmap_operation operation, slice operand);
