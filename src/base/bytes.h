/* Unaligned loads and stores in a fixed byte order, and a copy tuned for short runs. */
#pragma once

#include <endian.h>
#include <string.h>

#include "base/compiler.h"

#define DEFINE_BYTE_ORDER(order, bits)                                                                                 \
    static inline uint##bits##_t load_##order##bits(const void *from) {                                                \
        uint##bits##_t value;                                                                                          \
        memcpy(&value, from, sizeof value);                                                                            \
        return order##bits##toh(value);                                                                                \
    }                                                                                                                  \
    static inline void store_##order##bits(void *to, uint##bits##_t value) {                                           \
        value = hto##order##bits(value);                                                                               \
        memcpy(to, &value, sizeof value);                                                                              \
    }

/* load_le16, store_le16, ..., load_be64, store_be64 */
DEFINE_BYTE_ORDER(le, 16)
DEFINE_BYTE_ORDER(le, 32)
DEFINE_BYTE_ORDER(le, 64)
DEFINE_BYTE_ORDER(be, 16)
DEFINE_BYTE_ORDER(be, 32)
DEFINE_BYTE_ORDER(be, 64)

/* The first `size` (at most 8) bytes as a little-endian number. Reads nothing past them. */
ALWAYS_INLINE uint64_t load_le_partial(const void *from, size_t size) {
    const uint8_t *p = from;
    if (size >= 4) return load_le32(p) | (uint64_t)load_le32(p + size - 4) << (8 * (size - 4));
    if (size == 0) return 0;
    return p[0] | (uint64_t)p[size / 2] << (8 * (size / 2)) | (uint64_t)p[size - 1] << (8 * (size - 1));
}

/* memcpy without the call for up to 32 bytes; `from` may be NULL when `size` is 0. Returns the end of the copy. */
ALWAYS_INLINE char *copy_bytes(void *to, const void *from, size_t size) {
    char *out = to;
    const char *in = from;
#if !defined(__clang__)
    /* Hides the buffers' sizes from gcc, which would warn about the branches that a small one never takes. */
    if (!__builtin_constant_p(size)) __asm__("" : "+r"(out), "+r"(in));
#endif
    if (size > 32) {
        memcpy(out, in, size);
    } else if (size >= 16) {
        memcpy(out, in, 16);
        memcpy(out + size - 16, in + size - 16, 16);
    } else if (size >= 8) {
        memcpy(out, in, 8);
        memcpy(out + size - 8, in + size - 8, 8);
    } else if (size >= 4) {
        memcpy(out, in, 4);
        memcpy(out + size - 4, in + size - 4, 4);
    } else if (size > 0) {
        out[0] = in[0];
        out[size / 2] = in[size / 2];
        out[size - 1] = in[size - 1];
    }
    return out + size;
}

/* memcmp == 0 without the call for up to 16 bytes. */
ALWAYS_INLINE bool same_bytes(const char *a, const char *b, size_t size) {
    if (size > 16) return memcmp(a, b, size) == 0;
    if (size >= 8) return ((load_le64(a) ^ load_le64(b)) | (load_le64(a + size - 8) ^ load_le64(b + size - 8))) == 0;
    if (size >= 4) return ((load_le32(a) ^ load_le32(b)) | (load_le32(a + size - 4) ^ load_le32(b + size - 4))) == 0;
    return size == 0 || (a[0] == b[0] && a[size / 2] == b[size / 2] && a[size - 1] == b[size - 1]);
}
