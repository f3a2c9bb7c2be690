/* Scratch memory that ends with the command, or with the visit of a timer. Nothing here is freed by its user. */
#pragma once

#include "base/bytes.h"

/* A position. Whoever runs a piece of work takes it first and rewinds to it afterwards; such pieces may nest. */
extern size_t arena_used;
void arena_rewind_slowly(size_t position);
ALWAYS_INLINE void arena_rewind(size_t position) {
    if (unlikely(arena_used != position)) arena_rewind_slowly(position);
}

/* Aligned for any type, and never NULL. */
void *arena_alloc(size_t size) __attribute__((malloc, returns_nonnull));
#define arena_array(type, count) ((type *)arena_alloc((count) * sizeof(type)))

/* A list that grows in the arena: declare `ARENA_LIST(type)`, start it from all zero, and add with arena_push. Growth
 * moves the items. */
#define ARENA_LIST(type)                                                                                               \
    struct {                                                                                                           \
        type *items;                                                                                                   \
        size_t count, capacity;                                                                                        \
    }
#define arena_push(list, ...)                                                                                          \
    ((void)(likely((list)->count < (list)->capacity) ||                                                                \
            ((list)->items = arena_grow((list)->items, &(list)->capacity, sizeof *(list)->items))),                    \
     (void)((list)->items[(list)->count++] = __VA_ARGS__))
void *arena_grow(const void *items, size_t *capacity, size_t item_size) __attribute__((returns_nonnull));
