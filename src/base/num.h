/* Numbers to and from text, by the rules that 5.0's clients see. */
#pragma once

#include "base/slice.h"

enum {
    NUM_INT_SIZE = 24,          /* room for any 64-bit integer */
    NUM_DOUBLE_SIZE = 32,       /* room for num_format_double */
    NUM_LONG_DOUBLE_SIZE = 5120 /* room for num_format_long_double */
};

/* Canonical decimals only: no space, plus sign, leading zero or "-0". So text that parses also formats back. */
bool num_parse_i64(slice text, int64_t *value);
/* One or more digits and nothing else; leading zeros are allowed. */
bool num_parse_u64(slice text, uint64_t *value);
/* What strtod takes, less leading space, NaN, and values that overflow or vanish. */
bool num_parse_double(slice text, double *value);
bool num_parse_long_double(slice text, long double *value);

/* Eight digits at once, from a little-endian load. False if one of the bytes is something else. */
ALWAYS_INLINE bool num_parse_eight(uint64_t text, uint64_t *value) {
    uint64_t word = text ^ 0x3030303030303030;
    if ((word | (word + 0x0606060606060606)) & 0xF0F0F0F0F0F0F0F0) return false;
    word = (word * (1 + (10 << 8)) >> 8) & 0x00FF00FF00FF00FF;
    word = (word * (1 + (100 << 16)) >> 16) & 0x0000FFFF0000FFFF;
    *value = word * (1 + (UINT64_C(10000) << 32)) >> 32;
    return true;
}

/* Each writes at `out`, adds no NUL and returns the end. It may scribble on the rest of its room. */
char *num_format_u64(char *out, uint64_t value);
char *num_format_i64(char *out, int64_t value);
/* As %.17g, with "inf" and "-inf". */
char *num_format_double(char *out, double value);
/* 17 decimals with trailing zeros dropped and no exponent, as INCRBYFLOAT stores it. `value` must be finite. */
char *num_format_long_double(char *out, long double value);

size_t num_digits(uint64_t value);
