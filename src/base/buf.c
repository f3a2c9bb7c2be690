#include "base/buf.h"

#include <stdio.h>

#include "base/mem.h"
#include "base/panic.h"

enum { SMALLEST = 64, DOUBLING_LIMIT = 8 << 20 };

static bool grow(buf *b, size_t more, void *(*resize)(void *block, size_t size)) {
    if (b->cap - b->len > more) return true;
    if (more > SIZE_MAX / 4 - b->len) return false;
    size_t step = b->cap < DOUBLING_LIMIT ? b->cap : b->cap / 2;
    size_t cap = mem_good_size(max_size(max_size(b->len + more + 1, b->cap + step), SMALLEST));
    char *data = resize(b->data, cap);
    if (!data) return false;
    b->data = data;
    b->cap = cap;
    return true;
}

bool buf_try_grow(buf *b, size_t more) { return grow(b, more, mem_try_realloc); }
void buf_grow(buf *b, size_t more) { require(grow(b, more, mem_realloc)); }

void buf_vprintf(buf *b, const char *format, va_list args) {
    va_list again;
    va_copy(again, args);
    char *at = buf_room(b, SMALLEST - 1);
    int size = vsnprintf(at, b->cap - b->len, format, args);
    require(size >= 0);
    if ((size_t)size >= b->cap - b->len) vsnprintf(buf_room(b, (size_t)size), (size_t)size + 1, format, again);
    va_end(again);
    b->len += (size_t)size;
}

void buf_printf(buf *b, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buf_vprintf(b, format, args);
    va_end(args);
}

const char *buf_text(buf *b) {
    *buf_room(b, 0) = '\0';
    return b->data;
}

void buf_drop_front(buf *b, size_t size) {
    b->len -= size;
    if (b->len && size) memmove(b->data, b->data + size, b->len);
}

void buf_reset(buf *b, size_t keep) {
    if (b->cap > keep) buf_free(b);
    b->len = 0;
}

void buf_free(buf *b) {
    mem_free(b->data);
    *b = (buf){0};
}
