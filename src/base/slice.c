#include "base/slice.h"

#include "base/mem.h"

char *slice_dup(slice s) {
    char *copy = mem_alloc(s.len + 1);
    *copy_bytes(copy, s.ptr, s.len) = '\0';
    return copy;
}

slice *slices_dup(const slice *items, size_t count) {
    size_t size = count * sizeof(slice);
    for (size_t i = 0; i < count; i++) size += items[i].len;
    slice *copies = mem_alloc(size);
    char *bytes = (char *)(copies + count);
    for (size_t i = 0; i < count; i++) {
        copies[i] = (slice){bytes, items[i].len};
        bytes = copy_bytes(bytes, items[i].ptr, items[i].len);
    }
    return copies;
}
