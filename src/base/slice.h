/* A borrowed run of bytes. It may hold NULs and is not terminated. */
#pragma once

#include "base/bytes.h"

typedef struct {
    const char *ptr;
    size_t len;
} slice;

#define SLICE(literal) ((slice){"" literal, sizeof(literal) - 1})

/* For "%.*s". Stops at a NUL, and after 128 bytes: meant for messages. */
#define SLICE_ARGS(s) (int)min_size((s).len, 128), (s).ptr

static inline slice slice_of(const char *text) { return (slice){text, strlen(text)}; }
static inline slice slice_from(slice s, size_t offset) { return (slice){s.ptr + offset, s.len - offset}; }
static inline char ascii_lower(char c) { return (char)(c >= 'A' && c <= 'Z' ? c | 0x20 : c); }

ALWAYS_INLINE bool slice_equal(slice a, slice b) { return a.len == b.len && same_bytes(a.ptr, b.ptr, a.len); }

/* Byte order; a prefix sorts first. */
static inline int slice_compare(slice a, slice b) {
    size_t shared = min_size(a.len, b.len);
    int order = shared ? memcmp(a.ptr, b.ptr, shared) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

/* Whether `s` is `word` in any letter case. `word` must be ASCII, in lower case. */
ALWAYS_INLINE bool slice_is(slice s, const char *word) {
    size_t len = strlen(word);
    if (s.len != len) return false;
    if (len <= 8) {
        const uint64_t ones = UINT64_MAX / 255;
        uint64_t wanted = load_le_partial(word, len);
        uint64_t letters = (wanted + (0x80 - 'a') * ones) & ~(wanted + (0x7f - 'z') * ones) & 0x80 * ones;
        return (load_le_partial(s.ptr, len) | letters >> 2) == wanted;
    }
    for (size_t i = 0; i < len; i++) {
        if (ascii_lower(s.ptr[i]) != word[i]) return false;
    }
    return true;
}

static inline bool slice_starts_with(slice s, slice prefix) {
    return s.len >= prefix.len && same_bytes(s.ptr, prefix.ptr, prefix.len);
}

static inline bool slice_ends_with(slice s, slice suffix) {
    return s.len >= suffix.len && same_bytes(s.ptr + s.len - suffix.len, suffix.ptr, suffix.len);
}

/* An owned copy with a NUL after it. Free it with mem_free. */
char *slice_dup(slice s);

/* Copies `count` slices and their bytes into one allocation. Free it with mem_free. */
slice *slices_dup(const slice *items, size_t count);
