/* The ordered index under a stream's entries and under each pending list: a B+ tree over pages that embed a tree_page.
 *
 * Every row summarises what lies beneath it. Summaries are lazy: a change only marks its path, and tree_refresh brings
 * the marked rows up to date. A tree of one page allocates nothing. All zero is an empty tree. */
#pragma once

#include "stream/id.h"

typedef struct tree_page {
    stream_id base; /* at most the page's first ID, and above every ID of the page before */
    struct tree_node *parent;
    uint8_t height; /* 0 for a page, more for a node */
    bool marked;
} tree_page;

typedef struct {
    uint64_t count;
    union {
        struct { /* of blocks */
            uint64_t bytes, pages;
        };
        struct { /* of pending entries; the first two leave out those that rest */
            int64_t oldest, oldest_with_payload, oldest_owned, most_deliveries;
        };
    };
} tree_summary;

typedef struct {
    stream_id base;
    tree_page *child;
    tree_summary summary;
} tree_row;

typedef struct tree_node {
    tree_page head;
    uint32_t count, capacity;
    tree_row rows[];
} tree_node;

typedef struct {
    tree_page *root, *first, *last;
} tree;

/* Of a page, or of a node from its rows. */
typedef tree_summary tree_summarize(tree_page *part);

static inline tree_node *tree_node_of(tree_page *head) { return container_of(head, tree_node, head); }

/* The last page whose base is at most `id`, or else the first page. NULL if the tree is empty. */
tree_page *tree_find(const tree *t, stream_id id);
/* The row of its parent that leads to `part`. */
uint32_t tree_row_of(const tree_page *part);
/* NULL at the ends. */
tree_page *tree_next(const tree_page *page);
tree_page *tree_previous(const tree_page *page);

/* `page` has its base set. `before` is NULL only for the first page of an empty tree. Returns true if it made a
 * node, which is a good moment to refresh: that keeps the marked rows few. */
bool tree_insert_after(tree *t, tree_page *before, tree_page *page);
/* Unlinks a page, or a node with all beneath it, and frees neither. */
void tree_remove(tree *t, tree_page *part);
/* The new base must keep the pages in order. */
void tree_set_base(tree_page *page, stream_id base);
/* Call after a page was copied to a new address. */
void tree_page_moved(tree *t, tree_page *page);

/* Call after any change to what a page's summary would say. */
static inline void tree_mark(tree_page *page) {
    for (; page && !page->marked; page = page->parent ? &page->parent->head : NULL) page->marked = true;
}
/* Updates the marked rows and returns the summary of the whole, which must not be empty. */
tree_summary tree_refresh(const tree *t, tree_summarize *summarize);
/* The sum of the counts of the pages before this one. The tree must be refreshed. */
uint64_t tree_count_before(const tree_page *page);

/* Frees an unlinked part, which may be NULL, in slices. */
void tree_discard(tree_page *part, void (*free_page)(tree_page *page));
