/* A counted B+tree of items, ordered by a score and then by each item's name. It stores pointers and owns none. */
#pragma once

#include "base/slice.h"

typedef struct {
    const struct ranktree_leaf *leaf; /* NULL at the end */
    unsigned slot;
} ranktree_cursor;
