/* Arithmetic on numbers from outside. The `checked` forms return false on overflow; the `saturating` forms clamp. */
#pragma once

#include "base/compiler.h"

#define checked_add(a, b, result) (!__builtin_add_overflow(a, b, result))
#define checked_sub(a, b, result) (!__builtin_sub_overflow(a, b, result))
#define checked_mul(a, b, result) (!__builtin_mul_overflow(a, b, result))

static inline int64_t saturating_add(int64_t a, int64_t b) {
    int64_t sum;
    if (checked_add(a, b, &sum)) return sum;
    return b > 0 ? INT64_MAX : INT64_MIN;
}

static inline int64_t saturating_sub(int64_t a, int64_t b) {
    int64_t difference;
    if (checked_sub(a, b, &difference)) return difference;
    return b < 0 ? INT64_MAX : INT64_MIN;
}

static inline int64_t saturating_mul(int64_t a, int64_t b) {
    int64_t product;
    if (checked_mul(a, b, &product)) return product;
    return (a < 0) == (b < 0) ? INT64_MAX : INT64_MIN;
}
