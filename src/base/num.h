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

/* Each writes at `out`, adds no NUL and returns the end. It may scribble on the rest of its room. */
char *num_format_u64(char *out, uint64_t value);
char *num_format_i64(char *out, int64_t value);
/* As %.17g, with "inf" and "-inf". */
char *num_format_double(char *out, double value);
/* 17 decimals with trailing zeros dropped and no exponent, as INCRBYFLOAT stores it. `value` must be finite. */
char *num_format_long_double(char *out, long double value);

size_t num_digits(uint64_t value);
