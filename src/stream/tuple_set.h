/* A sorted set of tuples of four numbers: a counted B+ tree whose pages store each column in as few bytes as its range
 * there needs. A column that is unused, or the same all over a page, takes none. All zero is an empty set. Everything
 * is O(log n). */
#pragma once

#include "base/compiler.h"

enum { TUPLE_COLUMNS = 4 };

typedef struct {
    uint64_t at[TUPLE_COLUMNS];
} tuple;

typedef struct {
    void *root;
    uint64_t count;
    size_t bytes;
    uint32_t height; /* 0 if the root is a page */
} tuple_set;

/* It must not be there yet. Returns whether it is now the first. */
bool tuple_set_add(tuple_set *set, const tuple *t);

/* These yield the first tuple that is not below `from`, provided that it agrees with it in `same` leading columns. */
bool tuple_set_find(const tuple_set *set, const tuple *from, unsigned same, tuple *found);
bool tuple_set_take(tuple_set *set, const tuple *from, unsigned same, tuple *found);

/* Takes the first tuple, unless its first column is above `most`. */
bool tuple_set_take_first(tuple_set *set, uint64_t most, tuple *found);

static inline bool tuple_set_remove(tuple_set *set, const tuple *t) {
    tuple found;
    return tuple_set_take(set, t, TUPLE_COLUMNS, &found);
}

uint64_t tuple_set_count_below(const tuple_set *set, const tuple *t);

/* Returns at once, however big the set, and leaves it empty and usable. */
void tuple_set_clear(tuple_set *set);
