/* Floating-point numbers as their IEEE 754 bits. */
#pragma once

#include "base/compiler.h"

typedef union {
    float value;
    uint32_t bits;
} ieee_float;

typedef union {
    double value;
    uint64_t bits;
} ieee_double;

static inline uint32_t ieee_float_bits(float value) { return (ieee_float){.value = value}.bits; }
static inline uint64_t ieee_double_bits(double value) { return (ieee_double){.value = value}.bits; }

/* `size` is 4 or 8. */
static inline double ieee_value(uint64_t bits, size_t size) {
    return size == sizeof(float) ? (ieee_float){.bits = (uint32_t)bits}.value : (ieee_double){.bits = bits}.value;
}
