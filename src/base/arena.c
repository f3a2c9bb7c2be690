/* Small requests are cut from one static region. Any other is an allocation of its own, on a stack. */
#include "base/arena.h"

#include <stdalign.h>

#include "base/mem.h"

#ifdef ADDRESS_SANITIZER
enum { REGION_SIZE = 1 }; /* so that the sanitizer sees the bounds and the end of each request */
#else
enum { REGION_SIZE = 64 << 10 };
#endif
enum { ALIGNMENT = alignof(max_align_t), FIRST_ITEMS = 16 };

typedef struct spill {
    struct spill *below;
    size_t position;
    max_align_t bytes[];
} spill;

size_t arena_used;

static alignas(max_align_t) char region[REGION_SIZE];
static spill *top;

void *arena_alloc(size_t size) {
    size_t position = arena_used;
    arena_used += (size / ALIGNMENT + 1) * ALIGNMENT;
    if (likely(arena_used <= REGION_SIZE)) return region + position;
    spill *s = mem_alloc(sizeof *s + size);
    *s = (spill){top, position};
    top = s;
    return s->bytes;
}

void arena_rewind_slowly(size_t position) {
    while (top && top->position >= position) {
        spill *below = top->below;
        mem_free(top);
        top = below;
    }
    arena_used = position;
}

void *arena_grow(const void *items, size_t *capacity, size_t item_size) {
    size_t size = *capacity * item_size;
    *capacity = max_size(2 * *capacity, FIRST_ITEMS);
    void *grown = arena_alloc(*capacity * item_size);
    copy_bytes(grown, items, size);
    return grown;
}
