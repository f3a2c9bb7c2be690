#include "base/num.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/checked.h"

enum { SAFE_DIGITS = 19, EXACT_DOUBLE_DIGITS = 15 };

static const uint64_t ASCII_ZEROS = 0x3030303030303030;
static const uint64_t powers_of_ten[] = {1,
                                         10,
                                         100,
                                         1000,
                                         10000,
                                         100000,
                                         1000000,
                                         10000000,
                                         100000000,
                                         1000000000,
                                         10000000000,
                                         100000000000,
                                         1000000000000,
                                         10000000000000,
                                         100000000000000,
                                         1000000000000000,
                                         10000000000000000,
                                         100000000000000000,
                                         1000000000000000000,
                                         10000000000000000000U};

bool num_parse_u64(slice text, uint64_t *value) {
    uint64_t total = 0;
    size_t at = 0;
    if (text.len == 0) return false;
    if (text.len >= 8) {
        if (!num_parse_eight(load_le64(text.ptr), &total)) return false;
        at = 8;
    }
    for (; at < text.len; at++) {
        unsigned digit = (unsigned char)text.ptr[at] - (unsigned)'0';
        if (digit > 9) return false;
        if (likely(at < SAFE_DIGITS)) {
            total = total * 10 + digit;
        } else if (!checked_mul(total, 10, &total) || !checked_add(total, digit, &total)) {
            return false;
        }
    }
    *value = total;
    return true;
}

bool num_parse_i64(slice text, int64_t *value) {
    if (text.len == 0) return false;
    bool negative = text.ptr[0] == '-';
    slice digits = slice_from(text, negative);
    uint64_t magnitude;
    if (digits.len == 0 || (digits.ptr[0] == '0' && text.len > 1) || !num_parse_u64(digits, &magnitude)) return false;
    if (magnitude > (uint64_t)INT64_MAX + negative) return false;
    *value = (int64_t)(negative ? 0 - magnitude : magnitude);
    return true;
}

/* Up to 15 digits around a point. Both operands of the division are exact, so it rounds as strtod would. */
static bool parse_short_decimal(slice text, double *value) {
    bool negative = text.ptr[0] == '-';
    uint64_t mantissa = 0;
    size_t digits = 0, point = 0;
    if (text.len > EXACT_DOUBLE_DIGITS + 2) return false;
    for (size_t at = negative; at < text.len; at++) {
        unsigned digit = (unsigned char)text.ptr[at] - (unsigned)'0';
        if (digit <= 9) {
            mantissa = mantissa * 10 + digit;
            digits++;
        } else if (text.ptr[at] == '.' && !point) {
            point = at + 1;
        } else {
            return false;
        }
    }
    if (digits == 0 || digits > EXACT_DOUBLE_DIGITS) return false;
    double magnitude = point ? (double)mantissa / (double)powers_of_ten[text.len - point] : (double)mantissa;
    *value = negative ? -magnitude : magnitude;
    return true;
}

static bool parse_with_libc(slice text, bool wide, long double *value) {
    char copy[NUM_LONG_DOUBLE_SIZE], *end;
    if (text.len == 0 || text.len >= sizeof copy || isspace((unsigned char)text.ptr[0])) return false;
    *copy_bytes(copy, text.ptr, text.len) = '\0';
    errno = 0;
    *value = wide ? strtold(copy, &end) : strtod(copy, &end);
    if (end != copy + text.len || isnan(*value)) return false;
    return errno != ERANGE || (*value != 0 && !isinf(*value));
}

bool num_parse_double(slice text, double *value) {
    if (text.len && parse_short_decimal(text, value)) return true;
    long double parsed;
    if (!parse_with_libc(text, false, &parsed)) return false;
    *value = (double)parsed;
    return true;
}

bool num_parse_long_double(slice text, long double *value) { return parse_with_libc(text, true, value); }

size_t num_digits(uint64_t value) {
    size_t guess = (size_t)(64 - __builtin_clzll(value | 1)) * 1233 >> 12;
    return guess + ((value | 1) >= powers_of_ten[guess]);
}

/* The eight digits of `value` (below 10^8), one a byte, first digit lowest. */
static uint64_t spread_digits(uint64_t value) {
    uint64_t quads = value / 10000 | (value % 10000) << 32;
    uint64_t high_pairs = (quads * 10486 >> 20) & 0x0000007F0000007F;
    uint64_t pairs = (quads - 100 * high_pairs) << 16 | high_pairs;
    uint64_t tens = (pairs * 103 >> 10) & 0x000F000F000F000F;
    return (pairs - 10 * tens) << 8 | tens;
}

static char *format_leading(char *out, uint64_t value) {
    uint64_t digits = spread_digits(value);
    unsigned zeros = (unsigned)__builtin_ctzll(digits | UINT64_C(1) << 56) / 8;
    store_le64(out, (digits | ASCII_ZEROS) >> (8 * zeros));
    return out + 8 - zeros;
}

static char *format_eight(char *out, uint64_t value) {
    store_le64(out, spread_digits(value) | ASCII_ZEROS);
    return out + 8;
}

char *num_format_u64(char *out, uint64_t value) {
    const uint64_t group = 100000000;
    if (value < 10) {
        *out = (char)('0' + value);
        return out + 1;
    }
    if (value < group) return format_leading(out, value);
    uint64_t high = value / group;
    out = high < group ? format_leading(out, high) : format_eight(format_leading(out, high / group), high % group);
    return format_eight(out, value % group);
}

char *num_format_i64(char *out, int64_t value) {
    if (value >= 0) return num_format_u64(out, (uint64_t)value);
    *out = '-';
    return num_format_u64(out + 1, 0 - (uint64_t)value);
}

#ifdef __SIZEOF_INT128__
/* %.17g of a value from 0.01 up that is not whole, in exact integer arithmetic: ten times as fast as libc. */
static char *format_fractional(char *out, double value) {
    uint64_t bits, whole = (uint64_t)value;
    memcpy(&bits, &value, sizeof bits);
    unsigned fraction_bits = 1075 - (unsigned)(bits >> 52);
    uint64_t one = UINT64_C(1) << fraction_bits, mantissa = bits << 12 >> 12 | UINT64_C(1) << 52;
    uint64_t scale = powers_of_ten[whole ? 17 - num_digits(whole) : 17U + (value < 0.1)];
    __uint128_t scaled = (__uint128_t)(mantissa & (one - 1)) * scale;
    uint64_t decimals = (uint64_t)(scaled >> fraction_bits), rest = (uint64_t)scaled & (one - 1);
    decimals += rest + (decimals & 1) > one / 2; /* ties go to even */
    char *point = num_format_u64(out, whole), *end = num_format_u64(point, scale + decimals);
    *point = '.';
    while (end[-1] == '0') end--;
    return end;
}
#endif

char *num_format_double(char *out, double value) {
    bool whole = fabs(value) < 1e17 && value == (double)(int64_t)value;
    if (whole && (value != 0 || !signbit(value))) return num_format_i64(out, (int64_t)value);
#ifdef __SIZEOF_INT128__
    if (fabs(value) >= 0.01 && fabs(value) < 0x1p52) {
        *out = '-';
        return format_fractional(out + (value < 0), fabs(value));
    }
#endif
    return out + snprintf(out, NUM_DOUBLE_SIZE, "%.17g", value);
}

char *num_format_long_double(char *out, long double value) {
    char *end = out + snprintf(out, NUM_LONG_DOUBLE_SIZE, "%.17Lf", value);
    while (end[-1] == '0') end--;
    if (end[-1] == '.') end--;
    if (end == out + 2 && out[0] == '-' && out[1] == '0') return num_format_u64(out, 0);
    return end;
}
