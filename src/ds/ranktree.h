/* A counted B+tree of items, ordered by a score and then by each item's name. It stores pointers and owns none.
 *
 * Scores lie side by side in the nodes, so a search reads an item only to break a tie. Every operation is O(log n).
 * No score may be NaN. Any change invalidates cursors. */
#pragma once

#include "base/slice.h"

enum { RANKTREE_SLOTS = 30 };

/* A leaf, or the first half of a branch, whose slots repeat the first score and item of each child. */
typedef struct ranktree_node {
    uint32_t used, height;
    double scores[RANKTREE_SLOTS];
    void *items[RANKTREE_SLOTS];
    struct ranktree_node *prev, *next; /* on the same level */
} ranktree_node;

typedef slice ranktree_name_of(const void *item);

typedef struct {
    ranktree_node *root; /* NULL while empty */
    ranktree_name_of *name_of;
    size_t bytes; /* of its nodes */
} ranktree;

#define RANKTREE_OF(name_function) ((ranktree){.name_of = (name_function)})

typedef struct {
    double score;
    void *item;
} ranktree_entry;

/* Puts entries into the order of `t`, which is not changed. O(count) if they are in order already. */
void ranktree_sort(const ranktree *t, ranktree_entry *entries, size_t count);
/* Fills an empty tree with entries that are in order. O(count). */
void ranktree_fill(ranktree *t, const ranktree_entry *entries, size_t count);

/* No item with that score and name may be present. */
void ranktree_add(ranktree *t, double score, void *item);
/* The item must be present, with that score. */
void ranktree_remove(ranktree *t, double score, const void *item);
size_t ranktree_rank(const ranktree *t, double score, const void *item);

/* Removes `count` items, which must exist, from rank `first` on. `removed` may free each. */
void ranktree_remove_ranks(ranktree *t, size_t first, size_t count, void (*removed)(void *context, void *item),
                           void *context);

/* How many items have a lower score, or a name that sorts earlier. The second is for a tree of equal scores. */
size_t ranktree_count_below(const ranktree *t, double score, bool or_equal);
size_t ranktree_count_before(const ranktree *t, slice name, bool or_equal);

/* Moves the nodes on the way to `rank`, which must exist, with mem_relocate, and offers the items of its leaf to
 * `relocate`, which returns each one's new address. Returns the first rank after that leaf. */
size_t ranktree_relocate(ranktree *t, size_t rank, void *(*relocate)(void *context, void *item), void *context);

/* Frees a few dozen nodes. Returns true once the tree is empty; until then nothing else may be called. */
bool ranktree_drain_some(ranktree *t);

typedef struct {
    const ranktree_node *leaf; /* NULL at the end */
    unsigned slot;
} ranktree_cursor;

/* The rank must exist. */
ranktree_cursor ranktree_seek(const ranktree *t, size_t rank);

static inline void ranktree_step(ranktree_cursor *cursor, bool backward) {
    if (backward) {
        if (cursor->slot-- == 0 && (cursor->leaf = cursor->leaf->prev)) cursor->slot = cursor->leaf->used - 1;
    } else if (++cursor->slot == cursor->leaf->used) {
        *cursor = (ranktree_cursor){cursor->leaf->next, 0};
    }
}
