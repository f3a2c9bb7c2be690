#include "ds/ranktree.h"

#include "base/mem.h"
#include "base/panic.h"

enum { SLOTS = RANKTREE_SLOTS, SPARSE = SLOTS / 3, ROOMY = SLOTS - 4, MAX_HEIGHT = 20, DRAIN_NODES = 32 };

typedef ranktree_node node;

typedef struct {
    node keys;
    node *children[SLOTS];
    size_t counts[SLOTS]; /* of the items under each child */
} branch;

/* The way from the root to a slot of a leaf, indexed by height. */
typedef struct {
    node *nodes[MAX_HEIGHT];
    unsigned slots[MAX_HEIGHT];
} path;

/* A boundary in the order: the slots before it are those that sort below, or with `or_equal` not above. */
typedef struct {
    enum { BY_SCORE, BY_NAME, BY_BOTH } by;
    double score;
    slice name;
    const void *item; /* if known, the item that has this name */
    bool or_equal;
} boundary;

static branch *as_branch(node *n) { return (branch *)n; }
static size_t node_size(unsigned height) { return height ? sizeof(branch) : sizeof(node); }

static node *node_new(ranktree *t, unsigned height) {
    require(height < MAX_HEIGHT);
    node *n = mem_alloc(node_size(height));
    n->used = 0;
    n->height = height;
    n->prev = n->next = NULL;
    t->bytes += node_size(height);
    return n;
}

static void node_free(ranktree *t, node *n) {
    t->bytes -= node_size(n->height);
    mem_free(n);
}

static size_t items_before(node *n, unsigned slot) {
    if (!n->height) return slot;
    size_t count = 0;
    for (unsigned i = 0; i < slot; i++) count += as_branch(n)->counts[i];
    return count;
}

/* A binary search without branches, since no predictor can guess these. */
ALWAYS_INLINE unsigned scores_below(const node *n, double score, bool or_equal) {
    unsigned first = 0;
    for (unsigned span = n->used; span > 1; span -= span / 2) {
        double middle = n->scores[first + span / 2 - 1];
        first += -(unsigned)(or_equal ? middle <= score : middle < score) & span / 2;
    }
    return first + (or_equal ? n->scores[first] <= score : n->scores[first] < score);
}

static unsigned names_before(const ranktree *t, const node *n, unsigned low, unsigned high, const boundary *b) {
    while (low < high) {
        unsigned middle = (low + high) / 2;
        if (n->items[middle] == b->item) return middle + b->or_equal;
        if (slice_compare(t->name_of(n->items[middle]), b->name) < (int)b->or_equal) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

ALWAYS_INLINE unsigned slots_before(const ranktree *t, const node *n, const boundary *b) {
    if (b->by == BY_SCORE) return scores_below(n, b->score, b->or_equal);
    if (b->by == BY_NAME) return names_before(t, n, 0, n->used, b);
    unsigned low = scores_below(n, b->score, false);
    if (likely(low == n->used || n->scores[low] != b->score)) return low;
    return names_before(t, n, low, scores_below(n, b->score, true), b);
}

/* Ends at the first slot past the boundary, which may be one past the leaf's last. */
ALWAYS_INLINE void descend(const ranktree *t, const boundary *b, path *p) {
    node *n = t->root;
    for (unsigned height = n->height; height > 0; height--) {
        unsigned slot = slots_before(t, n, b);
        slot -= slot > 0;
        p->nodes[height] = n;
        p->slots[height] = slot;
        n = as_branch(n)->children[slot];
        for (size_t at = 0; at < sizeof(node); at += CACHE_LINE) prefetch((char *)n + at);
    }
    p->nodes[0] = n;
    p->slots[0] = slots_before(t, n, b);
}

/* Ends just past the item, or where it would be. */
static void descend_past(const ranktree *t, double score, const void *item, path *p) {
    descend(t, &(boundary){BY_BOTH, score, t->name_of(item), item, true}, p);
}

static void descend_to_rank(const ranktree *t, size_t rank, path *p) {
    node *n = t->root;
    require(n);
    while (n->height) {
        unsigned slot = 0;
        while (rank >= as_branch(n)->counts[slot]) rank -= as_branch(n)->counts[slot++];
        p->nodes[n->height] = n;
        p->slots[n->height] = slot;
        n = as_branch(n)->children[slot];
    }
    p->nodes[0] = n;
    p->slots[0] = (unsigned)rank;
}

static size_t rank_of_path(const ranktree *t, const path *p) {
    size_t rank = 0;
    for (unsigned height = 0; height <= t->root->height; height++)
        rank += items_before(p->nodes[height], p->slots[height]);
    return rank;
}

static size_t count_up_to(const ranktree *t, const boundary *b) {
    if (!t->root) return 0;
    path p;
    descend(t, b, &p);
    return rank_of_path(t, &p);
}

size_t ranktree_count_below(const ranktree *t, double score, bool or_equal) {
    return count_up_to(t, &(boundary){.by = BY_SCORE, .score = score, .or_equal = or_equal});
}

size_t ranktree_count_before(const ranktree *t, slice name, bool or_equal) {
    return count_up_to(t, &(boundary){.by = BY_NAME, .name = name, .or_equal = or_equal});
}

size_t ranktree_rank(const ranktree *t, double score, const void *item) {
    return count_up_to(t, &(boundary){BY_BOTH, score, t->name_of(item), item, false});
}

ranktree_cursor ranktree_seek(const ranktree *t, size_t rank) {
    path p;
    descend_to_rank(t, rank, &p);
    return (ranktree_cursor){p.nodes[0], p.slots[0]};
}

static void copy_slots(node *to, unsigned to_slot, node *from, unsigned from_slot, unsigned count) {
    memmove(to->scores + to_slot, from->scores + from_slot, count * sizeof(double));
    memmove((void *)(to->items + to_slot), (void *)(from->items + from_slot), count * sizeof(void *));
    if (!to->height) return;
    branch *target = as_branch(to), *source = as_branch(from);
    memmove((void *)(target->children + to_slot), (void *)(source->children + from_slot), count * sizeof(node *));
    memmove(target->counts + to_slot, source->counts + from_slot, count * sizeof(size_t));
}

static void open_slots(node *n, unsigned slot, unsigned count) {
    copy_slots(n, slot + count, n, slot, n->used - slot);
    n->used += count;
}

static void close_slots(node *n, unsigned slot, unsigned count) {
    n->used -= count;
    copy_slots(n, slot, n, slot + count, n->used - slot);
}

/* Moves slots between neighbours until the left one has `left_used`. */
static void share_slots(node *left, node *right, unsigned left_used) {
    if (left_used < left->used) {
        open_slots(right, 0, left->used - left_used);
        copy_slots(right, 0, left, left_used, left->used - left_used);
    } else {
        copy_slots(left, left->used, right, 0, left_used - left->used);
        close_slots(right, 0, left_used - left->used);
    }
    left->used = left_used;
}

static void copy_first_key(node *parent, unsigned slot, const node *child) {
    parent->scores[slot] = child->scores[0];
    parent->items[slot] = child->items[0];
}

static void set_child(node *parent, unsigned slot, node *child) {
    copy_first_key(parent, slot, child);
    as_branch(parent)->children[slot] = child;
    as_branch(parent)->counts[slot] = items_before(child, child->used);
}

/* Opens `*slot` in `*n`. A full node is split first: then both may change, and the new right half is returned. */
static node *make_room(ranktree *t, node **n, unsigned *slot) {
    node *left = *n, *right = NULL;
    if (unlikely(left->used == SLOTS)) {
        right = node_new(t, left->height);
        right->prev = left;
        right->next = left->next;
        if (left->next) left->next->prev = right;
        left->next = right;
        /* Ascending scores, such as times, leave full leaves behind them. */
        bool appending = !left->height && !right->next && *slot == SLOTS;
        share_slots(left, right, appending ? SLOTS : SLOTS / 2);
        if (*slot >= left->used) {
            *slot -= left->used;
            *n = right;
        }
    }
    open_slots(*n, *slot, 1);
    return right;
}

/* Joins the children at `slot` and after it, or evens them out if they would make too full a node. */
static void rebalance(ranktree *t, node *parent, unsigned slot) {
    node *left = as_branch(parent)->children[slot], *right = left->next;
    unsigned total = left->used + right->used;
    if (total < SLOTS) {
        share_slots(left, right, total);
        left->next = right->next;
        if (left->next) left->next->prev = left;
        node_free(t, right);
        close_slots(parent, slot + 1, 1);
    } else {
        share_slots(left, right, total / 2);
        set_child(parent, slot + 1, right);
    }
    set_child(parent, slot, left);
}

/* A full leaf spills into a neighbour that has room, which keeps leaves fuller than splitting alone would. */
static bool spill(ranktree *t, node *parent, unsigned slot) {
    const size_t *counts = as_branch(parent)->counts;
    bool leftward = slot > 0 && counts[slot - 1] <= ROOMY;
    if (!leftward && (slot + 1 == parent->used || counts[slot + 1] > ROOMY)) return false;
    rebalance(t, parent, slot - leftward);
    return true;
}

void ranktree_add(ranktree *t, double score, void *item) {
    path p;
    if (t->root) {
        descend_past(t, score, item, &p);
        if (p.nodes[0]->used == SLOTS && t->root->height && spill(t, p.nodes[1], p.slots[1]))
            descend_past(t, score, item, &p);
    } else {
        t->root = p.nodes[0] = node_new(t, 0);
        p.slots[0] = 0;
    }
    node *target = p.nodes[0];
    unsigned slot = p.slots[0], top = t->root->height;
    node *split = make_room(t, &target, &slot);
    target->scores[slot] = score;
    target->items[slot] = item;

    for (unsigned height = 1; height <= top; height++) {
        node *child = p.nodes[height - 1], *sibling = split;
        target = p.nodes[height];
        slot = p.slots[height];
        if (likely(!sibling)) {
            as_branch(target)->counts[slot]++;
            if (slot == 0) copy_first_key(target, slot, child);
            continue;
        }
        set_child(target, slot++, child);
        split = make_room(t, &target, &slot);
        set_child(target, slot, sibling);
    }
    if (likely(!split)) return;
    node *root = node_new(t, top + 1);
    root->used = 2;
    set_child(root, 0, t->root);
    set_child(root, 1, split);
    t->root = root;
}

ALWAYS_INLINE bool precedes(const ranktree *t, ranktree_entry a, ranktree_entry b) {
    if (likely(a.score != b.score)) return a.score < b.score;
    return slice_compare(t->name_of(a.item), t->name_of(b.item)) < 0;
}

/* `count` is at least 2, and `spare` has room for half as many. */
static void merge_sort(const ranktree *t, ranktree_entry *entries, size_t count, ranktree_entry *spare) {
    size_t half = count / 2;
    if (half > 1) merge_sort(t, entries, half, spare);
    if (count - half > 1) merge_sort(t, entries + half, count - half, spare);
    if (precedes(t, entries[half - 1], entries[half])) return;
    memcpy(spare, entries, half * sizeof *spare);
    for (size_t left = 0, right = half, out = 0; left < half; out++)
        entries[out] = right < count && precedes(t, entries[right], spare[left]) ? entries[right++] : spare[left++];
}

void ranktree_sort(const ranktree *t, ranktree_entry *entries, size_t count) {
    if (count < 2) return;
    ranktree_entry *spare = mem_realloc_array(NULL, count / 2, sizeof *spare);
    merge_sort(t, entries, count, spare);
    mem_free(spare);
}

static size_t nodes_for(size_t slots) { return (slots + SLOTS - 1) / SLOTS; }

/* The first of a row of nodes that share `slots` evenly, so that none is sparse. The slots are left to be written. */
static node *level_new(ranktree *t, unsigned height, size_t slots) {
    node *first = NULL;
    for (size_t left = nodes_for(slots); left > 0; left--) {
        node *n = node_new(t, height);
        n->used = (uint32_t)(slots / left);
        slots -= n->used;
        n->next = first;
        if (first) first->prev = n;
        first = n;
    }
    return first;
}

void ranktree_fill(ranktree *t, const ranktree_entry *entries, size_t count) {
    require(!t->root);
    t->root = level_new(t, 0, count);
    for (node *leaf = t->root; leaf; leaf = leaf->next) {
        for (unsigned slot = 0; slot < leaf->used; slot++, entries++) {
            leaf->scores[slot] = entries->score;
            leaf->items[slot] = entries->item;
        }
    }
    while (t->root && t->root->next) {
        node *child = t->root;
        count = nodes_for(count);
        t->root = level_new(t, child->height + 1, count);
        for (node *parent = t->root; parent; parent = parent->next) {
            for (unsigned slot = 0; child && slot < parent->used; slot++, child = child->next)
                set_child(parent, slot, child);
        }
    }
}

/* Removes `count` slots of the path's leaf. Reads no item. */
static void remove_at(ranktree *t, const path *p, unsigned count) {
    node *root = t->root;
    close_slots(p->nodes[0], p->slots[0], count);
    for (unsigned height = 1; height <= root->height; height++) {
        node *parent = p->nodes[height], *child = p->nodes[height - 1];
        unsigned slot = p->slots[height];
        if (child->used < SPARSE) {
            rebalance(t, parent, slot - (slot > 0));
        } else {
            as_branch(parent)->counts[slot] -= count;
            copy_first_key(parent, slot, child);
        }
    }
    if (root->used > (root->height ? 1U : 0U)) return;
    t->root = root->height ? as_branch(root)->children[0] : NULL;
    node_free(t, root);
}

void ranktree_remove(ranktree *t, double score, const void *item) {
    path p;
    descend_past(t, score, item, &p);
    require(p.slots[0] > 0 && p.nodes[0]->items[p.slots[0] - 1] == item);
    p.slots[0]--;
    remove_at(t, &p, 1);
}

void ranktree_remove_ranks(ranktree *t, size_t first, size_t count, void (*removed)(void *context, void *item),
                           void *context) {
    while (count) {
        path p;
        descend_to_rank(t, first, &p);
        unsigned here = (unsigned)min_size(count, p.nodes[0]->used - p.slots[0]);
        for (unsigned i = 0; i < here; i++) removed(context, p.nodes[0]->items[p.slots[0] + i]);
        remove_at(t, &p, here);
        count -= here;
    }
}

static node *relocate_node(node **link) {
    node *n = mem_relocate(*link);
    if (n == *link) return n;
    if (n->prev) n->prev->next = n;
    if (n->next) n->next->prev = n;
    return *link = n;
}

size_t ranktree_relocate(ranktree *t, size_t rank, void *(*relocate)(void *context, void *item), void *context) {
    path p;
    descend_to_rank(t, rank, &p);
    unsigned top = t->root->height;
    node **link = &t->root;
    for (unsigned height = top; height > 0; height--) {
        p.nodes[height] = relocate_node(link);
        link = &as_branch(p.nodes[height])->children[p.slots[height]];
    }
    node *leaf = p.nodes[0] = relocate_node(link);
    for (unsigned slot = 0; slot < leaf->used; slot++) {
        void *moved = relocate(context, leaf->items[slot]);
        if (moved != leaf->items[slot]) leaf->items[slot] = moved;
    }
    for (unsigned height = 1; height <= top; height++)
        copy_first_key(p.nodes[height], p.slots[height], p.nodes[height - 1]);
    return rank - p.slots[0] + leaf->used;
}

bool ranktree_drain_some(ranktree *t) {
    for (unsigned freed = 0; t->root && freed < DRAIN_NODES; freed++) {
        node *parent = NULL, *last = t->root;
        while (last->height && last->used) {
            parent = last;
            last = as_branch(last)->children[last->used - 1];
        }
        node_free(t, last);
        if (parent) {
            parent->used--;
        } else {
            t->root = NULL;
        }
    }
    return !t->root;
}
