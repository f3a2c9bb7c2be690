#include "stream/tree.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"

/* A node's base is always its first row's. Only the root may have less than full capacity. */
enum { FULL_ROWS = 31, FIRST_ROWS = 3, SPARSE_ROWS = 8, MERGED_ROWS = 24 };

static size_t node_size(uint32_t capacity) { return offsetof(tree_node, rows) + capacity * sizeof(tree_row); }

static tree_node *node_new(uint8_t height, uint32_t capacity) {
    tree_node *node = mem_alloc(node_size(capacity));
    *node = (tree_node){.head = {.height = height, .marked = true}, .capacity = capacity};
    return node;
}

/* Two of these compare in two instructions, and without a branch. */
__extension__ typedef unsigned __int128 id_number;
ALWAYS_INLINE id_number as_number(stream_id id) { return (id_number)id.ms << 64 | id.seq; }

/* How many of the rows `stride` apart after `row`, and before `end`, have a base of at most `id`. */
ALWAYS_INLINE uint32_t count_not_above(const tree_node *node, uint32_t row, uint32_t end, uint32_t stride,
                                       stream_id id) {
    uint32_t count = 0;
    while ((row += stride) < end) {
        count += as_number(node->rows[row].base) <= as_number(id);
    }
    return count;
}

/* Each row is a cache line. Two rounds of independent loads wait for memory twice, where bisecting waits five times. */
static uint32_t row_for(const tree_node *node, stream_id id) {
    enum { STRIDE = 6 };
    uint32_t row = STRIDE * count_not_above(node, 0, node->count, STRIDE, id);
    return row + count_not_above(node, row, (uint32_t)min_size(row + STRIDE, node->count), 1, id);
}

uint32_t tree_row_of(const tree_page *part) {
    const tree_node *parent = part->parent;
    return parent->rows[0].child == part ? 0 : row_for(parent, part->base);
}

static tree_page *outermost(tree_page *part, bool last) {
    while (part->height) part = tree_node_of(part)->rows[last ? tree_node_of(part)->count - 1 : 0].child;
    return part;
}

tree_page *tree_find(const tree *t, stream_id id) {
    if (!t->root || !stream_id_less(id, t->last->base)) return t->last;
    tree_page *part = t->root;
    while (part->height) part = tree_node_of(part)->rows[row_for(tree_node_of(part), id)].child;
    return part;
}

tree_page *tree_next(const tree_page *page) {
    for (; page->parent; page = &page->parent->head) {
        uint32_t row = tree_row_of(page) + 1;
        if (row < page->parent->count) return outermost(page->parent->rows[row].child, false);
    }
    return NULL;
}

tree_page *tree_previous(const tree_page *page) {
    for (; page->parent; page = &page->parent->head) {
        uint32_t row = tree_row_of(page);
        if (row > 0) return outermost(page->parent->rows[row - 1].child, true);
    }
    return NULL;
}

void tree_set_base(tree_page *page, stream_id base) {
    for (; page->parent; page = &page->parent->head) {
        uint32_t row = tree_row_of(page);
        page->base = page->parent->rows[row].base = base;
        if (row > 0) return;
    }
    page->base = base;
}

static void adopt_rows(tree_node *node, uint32_t from) {
    for (uint32_t row = from; row < node->count; row++) {
        require(node->rows[row].child);
        node->rows[row].child->parent = node;
    }
}

/* Moves the rows of `from`, starting at `row`, to the end of `to`. */
static void move_rows(tree_node *to, tree_node *from, uint32_t row) {
    uint32_t kept = to->count;
    memcpy(to->rows + kept, from->rows + row, (from->count - row) * sizeof(tree_row));
    to->count += from->count - row;
    from->count = row;
    adopt_rows(to, kept);
}

static void put_row(tree_node *node, uint32_t row, tree_page *child) {
    memmove(node->rows + row + 1, node->rows + row, (node->count++ - row) * sizeof(tree_row));
    node->rows[row] = (tree_row){.base = child->base, .child = child};
    if (row == 0) node->head.base = child->base;
    child->parent = node;
    child->marked = true;
    tree_mark(&node->head);
}

static tree_node *roomy_parent(tree *t, tree_page *part) {
    tree_node *parent = part->parent;
    if (!parent) {
        parent = node_new(part->height + 1, FIRST_ROWS);
        put_row(parent, 0, part);
        t->root = &parent->head;
    } else if (parent->count == parent->capacity && parent->capacity < FULL_ROWS) {
        parent->capacity = 2 * parent->capacity + 1;
        parent = mem_realloc(parent, node_size(parent->capacity));
        adopt_rows(parent, 0);
        t->root = &parent->head;
    }
    return parent;
}

bool tree_insert_after(tree *t, tree_page *before, tree_page *page) {
    require(before ? stream_id_less(before->base, page->base) : !t->root);
    page->height = 0;
    page->parent = NULL;
    if (!before) {
        *t = (tree){page, page, page};
        return false;
    }
    bool at_end = before == t->last;
    if (at_end) t->last = page;
    for (tree_page *added = page;;) {
        tree_node *parent = roomy_parent(t, before);
        uint32_t row = tree_row_of(before) + 1;
        if (parent->count < FULL_ROWS) {
            put_row(parent, row, added);
            return added != page;
        }
        /* A tree that grows at its end leaves full nodes behind. */
        uint32_t kept = at_end ? FULL_ROWS : FULL_ROWS / 2;
        tree_node *right = node_new(parent->head.height, FULL_ROWS);
        move_rows(right, parent, kept);
        tree_mark(&parent->head);
        if (row < kept) {
            put_row(parent, row, added);
        } else {
            put_row(right, row - kept, added);
        }
        right->head.base = right->rows[0].base;
        before = &parent->head;
        added = &right->head;
    }
}

/* Empties `node` or its right neighbour into the one on its left, if they are sparse. Returns the emptied one. */
static tree_node *merge_sparse(tree_node *node) {
    tree_node *parent = node->head.parent;
    if (!parent || parent->count < 2 || node->count > SPARSE_ROWS) return NULL;
    uint32_t row = (uint32_t)max_size(tree_row_of(&node->head), 1);
    tree_node *left = tree_node_of(parent->rows[row - 1].child), *right = tree_node_of(parent->rows[row].child);
    if (left->count + right->count > MERGED_ROWS) return NULL;
    move_rows(left, right, 0);
    tree_mark(&left->head);
    return right;
}

/* Returns a node that this has emptied, or NULL. */
static tree_node *remove_row(tree_page *part) {
    tree_node *node = part->parent;
    uint32_t row = tree_row_of(part);
    memmove(node->rows + row, node->rows + row + 1, (--node->count - row) * sizeof(tree_row));
    part->parent = NULL;
    if (node->count == 0) return node;
    if (row == 0) tree_set_base(&node->head, node->rows[0].base);
    tree_mark(&node->head);
    return merge_sparse(node);
}

void tree_remove(tree *t, tree_page *part) {
    if (part == t->root) {
        *t = (tree){0};
        return;
    }
    /* The root keeps two rows or more, so it is never the one emptied. */
    for (tree_node *emptied = remove_row(part); emptied;) {
        tree_node *next = remove_row(&emptied->head);
        mem_free(emptied);
        emptied = next;
    }
    while (t->root->height && tree_node_of(t->root)->count == 1) {
        tree_node *old = tree_node_of(t->root);
        t->root = old->rows[0].child;
        t->root->parent = NULL;
        mem_free(old);
    }
    t->first = outermost(t->root, false);
    t->last = outermost(t->root, true);
}

void tree_page_moved(tree *t, tree_page *page) {
    if (!page->parent) {
        *t = (tree){page, page, page};
        return;
    }
    page->parent->rows[row_for(page->parent, page->base)].child = page;
    t->first = outermost(t->root, false);
    t->last = outermost(t->root, true);
}

/* It recurses as deep as the tree is high. NOLINTNEXTLINE(misc-no-recursion) */
static tree_summary refresh(tree_page *part, tree_summarize *summarize) {
    if (part->height && part->marked) {
        tree_node *node = tree_node_of(part);
        for (tree_row *row = node->rows; row < node->rows + node->count; row++) {
            if (row->child->marked) row->summary = refresh(row->child, summarize);
        }
    }
    part->marked = false;
    return summarize(part);
}

tree_summary tree_refresh(const tree *t, tree_summarize *summarize) { return refresh(t->root, summarize); }

uint64_t tree_count_before(const tree_page *page) {
    uint64_t count = 0;
    for (; page->parent; page = &page->parent->head) {
        require(!page->parent->head.marked);
        for (const tree_row *row = page->parent->rows; row->child != page; row++) count += row->summary.count;
    }
    return count;
}

typedef struct {
    tree_node *node;
    void (*free_page)(tree_page *page);
    bool waits; /* a big trim discards dozens of full nodes, and should not take a step in each */
} discarded;

/* Frees the last node that holds pages, and the nodes that this empties. */
static bool discard_some(void *garbage) {
    discarded *d = garbage;
    if (d->waits) {
        d->waits = false;
        return false;
    }
    tree_node *node = outermost(&d->node->head, true)->parent;
    while (node->count) d->free_page(node->rows[--node->count].child);
    while (node && node->count == 0) {
        tree_node *parent = node->head.parent;
        mem_free(node);
        if (parent) parent->count--;
        node = parent;
    }
    if (!node) mem_free(d);
    return !node;
}

void tree_discard(tree_page *part, void (*free_page)(tree_page *page)) {
    if (!part) return;
    if (part->height) {
        discarded d = {tree_node_of(part), free_page, tree_node_of(part)->count == FULL_ROWS};
        reclaim(mem_dup(&d, sizeof d), discard_some);
    } else {
        free_page(part);
    }
}
