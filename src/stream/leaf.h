/* A leaf of a group's pending list: a run of its entries, in ID order. Slots are 12 bytes, relative to the leaf, until
 * a value does not fit; then that leaf alone has wide ones. */
#pragma once

#include "stream/tree.h"

enum { LEAF_SLOTS = 128, LEAF_NO_OWNER = 0, LEAF_ANY_OWNER = INT32_MAX };

/* The wide form, and what every slot reads as. */
typedef struct {
    stream_id id;
    int64_t time; /* for an entry with no owner, INT64_MIN plus its place in the order of release */
    int64_t deliveries;
    uint32_t owner;    /* the consumer's number */
    bool payload_gone; /* known to be; found out lazily */
    bool resting;      /* see queue.h */
} leaf_slot;

typedef struct {
    uint32_t key; /* the ms past the leaf's base, then `seq_bits` of seq */
    uint32_t time;
    uint16_t owner;
    uint16_t deliveries; /* shifted left over the flags */
} narrow_slot;

enum { NARROW_GONE = 1, NARROW_RESTING = 2, NARROW_FLAGS = 3, NARROW_FLAG_BITS = 2 };

/* The extreme of one column, and how many slots have it. At 0 ties it is only a bound. */
typedef struct {
    int64_t value;
    uint32_t ties;
} leaf_extreme;

typedef struct pending_leaf {
    tree_page page;
    union {
        narrow_slot *narrow;
        leaf_slot *wide;
    } slots; /* at the first one, `head` slots into the allocation */
    int64_t time_base;
    uint16_t head, count, capacity;
    uint8_t seq_bits;
    bool is_wide;
    uint16_t owner_count, released_count, gone_count, resting_count;
    leaf_extreme oldest, most_deliveries;
} pending_leaf;

static inline pending_leaf *leaf_of(const tree_page *page) { return (pending_leaf *)page; }

ALWAYS_INLINE stream_id leaf_id_at(const pending_leaf *c, uint32_t index) {
    if (unlikely(c->is_wide)) return c->slots.wide[index].id;
    uint64_t key = c->slots.narrow[index].key;
    return (stream_id){c->page.base.ms + (key >> c->seq_bits), key & ((UINT64_C(1) << c->seq_bits) - 1)};
}

ALWAYS_INLINE uint32_t leaf_owner_at(const pending_leaf *c, uint32_t index) {
    return unlikely(c->is_wide) ? c->slots.wide[index].owner : c->slots.narrow[index].owner;
}

ALWAYS_INLINE int64_t leaf_time_at(const pending_leaf *c, uint32_t index) {
    if (unlikely(c->is_wide)) return c->slots.wide[index].time;
    const narrow_slot *slot = &c->slots.narrow[index];
    return (slot->owner == LEAF_NO_OWNER ? INT64_MIN : c->time_base) + slot->time;
}

ALWAYS_INLINE leaf_slot leaf_slot_at(const pending_leaf *c, uint32_t index) {
    if (unlikely(c->is_wide)) return c->slots.wide[index];
    const narrow_slot *slot = &c->slots.narrow[index];
    return (leaf_slot){leaf_id_at(c, index), leaf_time_at(c, index),         slot->deliveries >> NARROW_FLAG_BITS,
                       slot->owner,          slot->deliveries & NARROW_GONE, slot->deliveries & NARROW_RESTING};
}

/* A leaf that holds these `count` (at least 1) slots and has room for `capacity`, and the same for an existing one. */
pending_leaf *leaf_new(const leaf_slot *slots, uint32_t count, uint32_t capacity);
void leaf_fill(pending_leaf *c, const leaf_slot *slots, uint32_t count, uint32_t capacity);
/* Writes all its slots to `out`, and returns their number. */
uint32_t leaf_unpack(const pending_leaf *c, leaf_slot *out);
void leaf_free(tree_page *page);
size_t leaf_memory(const pending_leaf *c);

/* The first slot whose ID is at least `id`; `count` if there is none. */
uint32_t leaf_search(const pending_leaf *c, stream_id id);
ALWAYS_INLINE bool leaf_matches(const pending_leaf *c, uint32_t index, uint32_t owner, int64_t due_by) {
    return (owner == LEAF_ANY_OWNER || leaf_owner_at(c, index) == owner) && leaf_time_at(c, index) <= due_by;
}
/* The first slot, from `from` on, that matches; `count` if there is none. */
uint32_t leaf_find(const pending_leaf *c, uint32_t from, uint32_t owner, int64_t due_by);
/* Looks from slot `near` first. */
bool leaf_has_owner(const pending_leaf *c, uint32_t owner, uint32_t near);

void leaf_set_payload_gone(pending_leaf *c, uint32_t index, bool gone);
void leaf_set_resting(pending_leaf *c, uint32_t index, bool resting);

static inline bool leaf_is_stale(const pending_leaf *c) { return !c->oldest.ties || !c->most_deliveries.ties; }
/* Makes the extremes exact again. */
void leaf_settle(pending_leaf *c);
tree_summary leaf_summarize(tree_page *part);
