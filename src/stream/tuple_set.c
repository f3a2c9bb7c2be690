#include "stream/tuple_set.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "stream/tuple_page.h"

enum { NODE_ROWS = 32, MOST_HEIGHT = 16 };

typedef struct {
    tuple low; /* above all of the row before, and at most this row's first; a node's first row has none */
    void *child;
    uint64_t count;
} node_row;

typedef struct {
    uint32_t count;
    node_row rows[NODE_ROWS];
} node;

/* The way to a page. Level 0 is the page's parent. */
typedef struct {
    struct {
        node *node;
        uint32_t row;
    } levels[MOST_HEIGHT];
    tuple_page *page;
    uint32_t index;
} path;

ALWAYS_INLINE bool is_less(const tuple *a, const tuple *b) {
#pragma GCC unroll 4
    for (unsigned i = 0; i < TUPLE_COLUMNS - 1; i++) {
        if (a->at[i] != b->at[i]) return a->at[i] < b->at[i];
    }
    return a->at[TUPLE_COLUMNS - 1] < b->at[TUPLE_COLUMNS - 1];
}

/* Most work is at one of the two ends, so those are tried first. */
ALWAYS_INLINE uint32_t row_for(const node *n, const tuple *t) {
    uint32_t low = 0, high = n->count - 1;
    if (!high || is_less(t, &n->rows[1].low)) return 0;
    if (!is_less(t, &n->rows[high].low)) return high;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (is_less(t, &n->rows[middle].low)) {
            high = middle;
        } else {
            low = middle;
        }
    }
    return low;
}

/* Sets all but `index`. The set must have a root. */
ALWAYS_INLINE void descend(const tuple_set *set, const tuple *t, path *p) {
    void *part = set->root;
    for (uint32_t level = set->height; level--;) {
        node *n = p->levels[level].node = part;
        part = n->rows[p->levels[level].row = row_for(n, t)].child;
    }
    p->page = part;
}

/* Beneath `part`, which has `level` levels of nodes. */
ALWAYS_INLINE void enter_first_page(path *p, void *part, uint32_t level) {
    while (level--) {
        p->levels[level].node = part;
        p->levels[level].row = 0;
        part = p->levels[level].node->rows[0].child;
    }
    p->page = part;
    p->index = 0;
}

static bool enter_next_page(const tuple_set *set, path *p) {
    uint32_t level = 0;
    while (level < set->height && p->levels[level].row + 1 == p->levels[level].node->count) level++;
    if (level == set->height) return false;
    enter_first_page(p, p->levels[level].node->rows[++p->levels[level].row].child, level);
    return true;
}

ALWAYS_INLINE bool locate(const tuple_set *set, const tuple *from, unsigned same, path *p, tuple *found) {
    if (!set->count) return false;
    descend(set, from, p);
    p->index = tuple_page_search(p->page, from);
    if (p->index == p->page->count && !enter_next_page(set, p)) return false;
    tuple t = tuple_page_at(p->page, p->index);
    for (unsigned i = 0; i < same; i++) {
        if (t.at[i] != from->at[i]) return false;
    }
    *found = t;
    return true;
}

bool tuple_set_find(const tuple_set *set, const tuple *from, unsigned same, tuple *found) {
    path p;
    return locate(set, from, same, &p, found);
}

uint64_t tuple_set_count_below(const tuple_set *set, const tuple *t) {
    if (!set->count) return 0;
    path p;
    descend(set, t, &p);
    uint64_t count = tuple_page_search(p.page, t);
    for (uint32_t level = 0; level < set->height; level++) {
        for (uint32_t row = 0; row < p.levels[level].row; row++) count += p.levels[level].node->rows[row].count;
    }
    return count;
}

ALWAYS_INLINE node_row *row_at(const path *p, uint32_t level) {
    return &p->levels[level].node->rows[p->levels[level].row];
}

/* `page` takes the place of the path's, which had `old_size` bytes. */
ALWAYS_INLINE void replace_page(tuple_set *set, path *p, tuple_page *page, size_t old_size) {
    set->bytes += page->size - old_size;
    *(set->height ? &row_at(p, 0)->child : &set->root) = p->page = page;
}

static node *new_node(tuple_set *set, const node_row *rows, uint32_t count) {
    node *n = mem_alloc(sizeof *n);
    n->count = count;
    memcpy(n->rows, rows, count * sizeof *rows);
    set->bytes += sizeof *n;
    return n;
}

static void put_row(node *n, uint32_t row, node_row added) {
    memmove(n->rows + row + 1, n->rows + row, (n->count++ - row) * sizeof added);
    n->rows[row] = added;
}

/* `added` has been split off the path's page, and is still counted there. */
static void add_sibling(tuple_set *set, const path *p, node_row added) {
    enum { HALF = NODE_ROWS / 2 };
    for (uint32_t level = 0; level < set->height; level++) {
        node *n = p->levels[level].node;
        uint32_t row = p->levels[level].row + 1;
        n->rows[row - 1].count -= added.count;
        if (n->count < NODE_ROWS) {
            put_row(n, row, added);
            return;
        }
        node *right = new_node(set, n->rows + HALF, HALF);
        n->count = HALF;
        put_row(row <= HALF ? n : right, row <= HALF ? row : row - HALF, added);
        added = (node_row){right->rows[0].low, right, 0};
        for (uint32_t i = 0; i < right->count; i++) added.count += right->rows[i].count;
    }
    require(set->height < MOST_HEIGHT);
    set->root = new_node(set, (node_row[]){{.child = set->root, .count = set->count - added.count}, added}, 2);
    set->height++;
}

static NOINLINE void split(tuple_set *set, path *p, bool was_last) {
    size_t old_size = p->page->size;
    tuple_page *right;
    /* A set that grows at its end leaves full pages behind. */
    replace_page(set, p, tuple_page_split(p->page, was_last ? TUPLE_PAGE_ROWS - 1 : TUPLE_PAGE_ROWS / 2, &right),
                 old_size);
    set->bytes += right->size;
    add_sibling(set, p, (node_row){tuple_page_at(right, 0), right, right->count});
}

bool tuple_set_add(tuple_set *set, const tuple *t) {
    if (unlikely(!set->root)) {
        tuple_page *page = set->root = tuple_page_new(t, 1);
        set->bytes = page->size;
        set->count = 1;
        return true;
    }
    path p;
    descend(set, t, &p);
    size_t old_size = p.page->size;
    replace_page(set, &p, tuple_page_insert(p.page, t, &p.index), old_size);
    bool is_first = p.index == 0, is_last = p.index == p.page->count - 1U;
    for (uint32_t level = 0; level < set->height; level++) {
        row_at(&p, level)->count++;
        is_first &= p.levels[level].row == 0;
        is_last &= p.levels[level].row == p.levels[level].node->count - 1;
    }
    set->count++;
    if (unlikely(p.page->count == TUPLE_PAGE_ROWS)) split(set, &p, is_last);
    return is_first;
}

static uint32_t rows_in(const node_row *row, uint32_t level) {
    return level ? ((const node *)row->child)->count : (uint32_t)row->count;
}

/* Moves all that is beneath the row after `left` into it. */
static void absorb_next(tuple_set *set, node_row *left, uint32_t level) {
    node_row *right = left + 1;
    left->count += right->count;
    if (level) {
        node *to = left->child, *from = right->child;
        from->rows[0].low = right->low;
        memcpy(to->rows + to->count, from->rows, from->count * sizeof(node_row));
        to->count += from->count;
        set->bytes -= sizeof *from;
        mem_free(from);
        return;
    }
    tuple_page *to = left->child, *from = right->child;
    set->bytes -= (size_t)to->size + from->size;
    left->child = to = tuple_page_join(to, from);
    set->bytes += to->size;
}

/* From the page upward, drops what is empty and joins what is sparse with a neighbour. */
static NOINLINE void tidy(tuple_set *set, const path *p) {
    for (uint32_t level = 0; level < set->height; level++) {
        node *n = p->levels[level].node;
        uint32_t row = p->levels[level].row, full = level ? NODE_ROWS : TUPLE_PAGE_ROWS;
        if (n->rows[row].count) {
            row += row == 0;
            if (n->count < 2 || rows_in(&n->rows[row - 1], level) + rows_in(&n->rows[row], level) > full / 2) break;
            absorb_next(set, &n->rows[row - 1], level);
        } else {
            set->bytes -= level ? sizeof(node) : p->page->size;
            mem_free(n->rows[row].child);
        }
        memmove(n->rows + row, n->rows + row + 1, (--n->count - row) * sizeof(node_row));
    }
    while (set->height && ((node *)set->root)->count == 1) {
        node *old = set->root;
        set->root = old->rows[0].child;
        set->height--;
        set->bytes -= sizeof *old;
        mem_free(old);
    }
}

/* The last page stays when it is empty, since most sets fill and drain all the time. */
ALWAYS_INLINE void erase(tuple_set *set, path *p) {
    tuple_page_erase(p->page, p->index);
    set->count--;
    if (!set->height) return;
    for (uint32_t level = 0; level < set->height; level++) row_at(p, level)->count--;
    if (p->page->count % (TUPLE_PAGE_ROWS / 4)) return;
    size_t old_size = p->page->size;
    if (p->page->count) replace_page(set, p, tuple_page_shrink(p->page), old_size);
    tidy(set, p);
}

bool tuple_set_take(tuple_set *set, const tuple *from, unsigned same, tuple *found) {
    path p;
    if (!locate(set, from, same, &p, found)) return false;
    erase(set, &p);
    return true;
}

bool tuple_set_take_first(tuple_set *set, uint64_t most, tuple *found) {
    if (!set->count) return false;
    path p;
    enter_first_page(&p, set->root, set->height);
    *found = tuple_page_at(p.page, 0);
    if (found->at[0] > most) return false;
    erase(set, &p);
    return true;
}

/* Frees the last node that holds pages, and those that this empties. Returns whether `n` is gone.
 * It recurses as deep as the tree is high. NOLINTNEXTLINE(misc-no-recursion) */
static bool free_last_pages(node *n, uint32_t height) {
    if (height == 1) {
        while (n->count) mem_free(n->rows[--n->count].child);
    } else if (free_last_pages(n->rows[n->count - 1].child, height - 1)) {
        n->count--;
    }
    if (n->count) return false;
    mem_free(n);
    return true;
}

static bool free_some(void *garbage) {
    tuple_set *set = garbage;
    if (!free_last_pages(set->root, set->height)) return false;
    mem_free(set);
    return true;
}

void tuple_set_clear(tuple_set *set) {
    if (set->height) {
        reclaim(mem_dup(set, sizeof *set), free_some);
    } else {
        mem_free(set->root);
    }
    *set = (tuple_set){0};
}
