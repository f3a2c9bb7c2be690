/* A fast generator for sampling, and the kernel's for identifiers and keys. */
#pragma once

#include "base/compiler.h"

void random_seed(uint64_t seed);
uint64_t random_next(void);
/* Below `bound`, which must not be 0. */
static inline uint64_t random_below(uint64_t bound) { return random_next() % bound; }
/* In [0, 1). */
static inline double random_fraction(void) { return (double)(random_next() >> 11) * 0x1p-53; }

/* Unpredictable bytes, and `digits` unpredictable hex digits followed by a NUL. */
void random_secret(void *out, size_t size);
void random_hex(char *out, size_t digits);
