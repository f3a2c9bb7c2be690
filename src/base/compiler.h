/* Compiler hints and the few macros that every layer uses. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))
#define COLD __attribute__((cold, noinline))
#define PRINTF_LIKE(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

#if defined(__SANITIZE_ADDRESS__)
#define ADDRESS_SANITIZER
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ADDRESS_SANITIZER
#endif
#endif

#define countof(array) (sizeof(array) / sizeof((array)[0]))
#define container_of(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The empty statement keeps gcc from judging a function that only prefetches to be useless, and dropping its calls. */
ALWAYS_INLINE void prefetch(const void *address) {
    __builtin_prefetch(address);
    __asm__ volatile("");
}

static inline size_t min_size(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t max_size(size_t a, size_t b) { return a > b ? a : b; }
static inline int64_t min_i64(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t max_i64(int64_t a, int64_t b) { return a > b ? a : b; }

enum { CACHE_LINE = 64 };

/* Starts loading the first few kilobytes of something that is about to be read all over. */
ALWAYS_INLINE void prefetch_bytes(const void *start, size_t size) {
    enum { MOST = 4096 };
    for (size_t at = 0; at < min_size(size, MOST); at += CACHE_LINE) prefetch((const char *)start + at);
}
