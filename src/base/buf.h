/* An owned, growing run of bytes. All zero is an empty buffer. Growth moves `data`. */
#pragma once

#include <stdarg.h>

#include "base/slice.h"

typedef struct {
    char *data;
    size_t len, cap;
} buf;

/* Makes room for `more` bytes past `len`. The `try` form returns false when there is no memory. */
void buf_grow(buf *b, size_t more);
bool buf_try_grow(buf *b, size_t more);

/* Where up to `more` bytes can be written. Follow it with buf_end_at. */
ALWAYS_INLINE char *buf_room(buf *b, size_t more) {
    if (unlikely(b->cap - b->len <= more)) buf_grow(b, more);
    return b->data + b->len;
}
ALWAYS_INLINE void buf_end_at(buf *b, const char *end) { b->len = (size_t)(end - b->data); }

static inline void buf_add(buf *b, const void *bytes, size_t size) {
    buf_end_at(b, copy_bytes(buf_room(b, size), bytes, size));
}
static inline void buf_add_slice(buf *b, slice s) { buf_add(b, s.ptr, s.len); }
static inline void buf_add_text(buf *b, const char *text) { buf_add(b, text, strlen(text)); }
static inline void buf_add_char(buf *b, char c) { buf_add(b, &c, 1); }
void buf_printf(buf *b, const char *format, ...) PRINTF_LIKE(2, 3);
void buf_vprintf(buf *b, const char *format, va_list args) PRINTF_LIKE(2, 0);

static inline slice buf_slice(const buf *b) { return (slice){b->data ? b->data : "", b->len}; }
/* The content with a NUL after it, valid until the next change. */
const char *buf_text(buf *b);

void buf_drop_front(buf *b, size_t size);
/* Empties the buffer, and gives its memory back if it holds more than `keep` bytes. */
void buf_reset(buf *b, size_t keep);
void buf_free(buf *b);
