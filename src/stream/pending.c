/* The part of pending.h that changes the list. Searches are in pending_search.c. */
#include "stream/pending.h"

#include "base/panic.h"
#include "stream/holdings.h"
#include "stream/leaf_edit.h"
#include "stream/needs.h"

enum { FIRST_CAPACITY = 4, SPARSE_SLOTS = LEAF_SLOTS / 4, MERGED_SLOTS = LEAF_SLOTS / 2 };

static stream_consumer *consumer_numbered(const stream_group *g, uint32_t number) {
    return number == LEAF_NO_OWNER ? NULL : (stream_consumer *)g->consumers.by_number[number];
}

static uint32_t number_of(const stream_consumer *owner) { return owner ? owner->member.number : LEAF_NO_OWNER; }

ALWAYS_INLINE stream_id last_id_in(const pending_leaf *c) { return leaf_id_at(c, c->count - 1U); }

stream_id pending_first_id(const stream_group *g) {
    require(g->pending_count);
    return leaf_id_at(leaf_of(g->leaves.first), 0);
}

stream_id pending_last_id(const stream_group *g) {
    require(g->pending_count);
    return last_id_in(leaf_of(g->leaves.last));
}

typedef struct {
    pending_leaf *leaf;
    uint32_t index;
    bool found;
} position;

static NOINLINE position search(stream_group *g, stream_id id) {
    pending_leaf *c = g->recent;
    uint32_t index = g->recent_index + 1;
    if (!c || stream_id_less(id, c->page.base) || stream_id_less(last_id_in(c), id)) {
        c = leaf_of(tree_find(&g->leaves, id));
        require(c);
        if (c != g->recent) prefetch_bytes(c->slots.narrow, c->count * sizeof(narrow_slot));
        g->recent = c;
        index = 0;
    }
    if (index >= c->count || !stream_id_equal(leaf_id_at(c, index), id)) index = leaf_search(c, id);
    g->recent_index = index;
    return (position){c, index, index < c->count && stream_id_equal(leaf_id_at(c, index), id)};
}

/* Where `id` is or would go. The list must not be empty. After a removal, the next entry is at the same index. */
ALWAYS_INLINE position locate(stream_group *g, stream_id id) {
    position at = {g->recent, g->recent_index, true};
    if (likely(at.leaf && at.index < at.leaf->count && stream_id_equal(leaf_id_at(at.leaf, at.index), id))) return at;
    return search(g, id);
}

bool pending_find(stream_group *g, stream_id id, pending_entry *entry) {
    if (!g->pending_count) return false;
    position at = locate(g, id);
    if (at.found) *entry = pending_entry_of(g, leaf_slot_at(at.leaf, at.index));
    return at.found;
}

uint64_t pending_count_through(stream_group *g, stream_id id) {
    if (!g->pending_count) return 0;
    position at = locate(g, id);
    tree_refresh(&g->leaves, leaf_summarize);
    return tree_count_before(&at.leaf->page) + at.index + at.found;
}

/* At most one leaf is left with inexact extremes, so that no query has to scan many. */
ALWAYS_INLINE void limit_staleness(stream_group *g, pending_leaf *c) {
    if (g->stale == c || likely(!leaf_is_stale(c))) return;
    if (g->stale && leaf_is_stale(g->stale)) leaf_settle(g->stale);
    g->stale = c;
}

/* These two follow a change to the slot at `index`. */
ALWAYS_INLINE void credit(stream_group *g, stream_consumer *owner, pending_leaf *c, uint32_t index) {
    if (unlikely(!owner)) {
        g->released_count++;
        return;
    }
    owner->pending_count++;
    if (holdings_last(owner) == c || (index > 0 && leaf_owner_at(c, index - 1) == owner->member.number)) return;
    holdings_add(owner, c);
}

ALWAYS_INLINE void debit(stream_group *g, uint32_t number, pending_leaf *c, uint32_t index) {
    stream_consumer *owner = consumer_numbered(g, number);
    if (unlikely(!owner)) {
        if (--g->released_count == 0) g->next_release_rank = 0;
        return;
    }
    bool has_more = --owner->pending_count &&
                    ((index < c->count && leaf_owner_at(c, index) == number) || leaf_has_owner(c, number, index));
    if (!has_more) holdings_remove(owner, c);
}

ALWAYS_INLINE void note_time(stream_group *g, int64_t time) {
    g->oldest_bound = min_i64(g->oldest_bound, time);
    g->oldest_with_payload_bound = min_i64(g->oldest_with_payload_bound, time);
}

/* How full a leaf is when appends go on to the next. A queue delivers waiting entries later, between the others. */
static uint32_t appended_slots(const stream_group *g) {
    return queue_waiting_count(g) ? LEAF_SLOTS * 3 / 4 : LEAF_SLOTS;
}

static pending_leaf *add_leaf(stream_group *g, tree_page *before, const leaf_slot *slots, uint32_t count) {
    pending_leaf *c = leaf_new(slots, count, before ? appended_slots(g) : FIRST_CAPACITY);
    if (tree_insert_after(&g->leaves, before, &c->page)) tree_refresh(&g->leaves, leaf_summarize);
    return c;
}

static void drop_leaf(stream_group *g, pending_leaf *c) {
    if (g->recent == c) g->recent = NULL;
    if (g->stale == c) g->stale = NULL;
    tree_remove(&g->leaves, &c->page);
    leaf_free(&c->page);
}

/* Tells the owners of slots that have moved between two leaves. */
static void follow_move(stream_group *g, const leaf_slot *slots, uint32_t count, pending_leaf *from, pending_leaf *to) {
    for (uint32_t i = 0; i < count; i++) {
        stream_consumer *owner = consumer_numbered(g, slots[i].owner);
        if (!owner || (i > 0 && slots[i - 1].owner == slots[i].owner)) continue;
        if (!leaf_has_owner(from, slots[i].owner, 0)) holdings_remove(owner, from);
        holdings_add(owner, to);
    }
}

static NOINLINE position split(stream_group *g, position at) {
    enum { HALF = LEAF_SLOTS / 2 };
    leaf_slot slots[LEAF_SLOTS];
    leaf_unpack(at.leaf, slots);
    leaf_fill(at.leaf, slots, HALF, LEAF_SLOTS);
    pending_leaf *right = add_leaf(g, &at.leaf->page, slots + HALF, HALF);
    follow_move(g, slots + HALF, HALF, at.leaf, right);
    return at.index <= HALF ? at : (position){right, at.index - HALF, false};
}

static bool merge(stream_group *g, pending_leaf *left, pending_leaf *right) {
    if (!left || !right || left->count + right->count > MERGED_SLOTS) return false;
    leaf_slot slots[MERGED_SLOTS];
    uint32_t kept = leaf_unpack(left, slots), moved = leaf_unpack(right, slots + kept);
    leaf_fill(left, slots, kept + moved, MERGED_SLOTS);
    right->count = 0;
    follow_move(g, slots + kept, moved, right, left);
    drop_leaf(g, right);
    return true;
}

static NOINLINE void tidy_sparse(stream_group *g, pending_leaf *c) {
    if (c->count == 0) {
        drop_leaf(g, c);
        return;
    }
    /* The first leaf of a list that is acknowledged in order is about to go anyway. */
    if (&c->page == g->leaves.first || merge(g, leaf_of(tree_previous(&c->page)), c)) return;
    merge(g, c, leaf_of(tree_next(&c->page)));
}

ALWAYS_INLINE void account_for_insertion(stream_group *g, position at, stream_consumer *owner, const leaf_slot *slot) {
    note_time(g, slot->time);
    g->pending_count++;
    g->layout++;
    needs_note(g, slot->id);
    credit(g, owner, at.leaf, at.index);
    if (unlikely(g->queue)) queue_note_pending(g->queue, slot->id);
}

/* `at.leaf` is NULL if the list is empty. */
static void insert(stream_group *g, position at, stream_consumer *owner, const leaf_slot *slot) {
    if (!at.leaf || (at.index == at.leaf->count && at.index >= appended_slots(g) && &at.leaf->page == g->leaves.last)) {
        at = (position){add_leaf(g, g->leaves.last, slot, 1), 0, false};
    } else {
        if (at.leaf->count == LEAF_SLOTS) at = split(g, at);
        leaf_insert(at.leaf, at.index, *slot);
    }
    account_for_insertion(g, at, owner, slot);
}

static position end_of_list(const stream_group *g) {
    pending_leaf *c = leaf_of(g->leaves.last);
    return (position){c, c ? c->count : 0, false};
}

ALWAYS_INLINE int64_t time_for(stream_group *g, const stream_consumer *owner, int64_t time) {
    return likely(owner) ? time : INT64_MIN + g->next_release_rank++;
}

static NOINLINE void end_rest(stream_group *g, position at) {
    leaf_slot slot = leaf_slot_at(at.leaf, at.index);
    if (!slot.resting) return;
    leaf_set_resting(at.leaf, at.index, false);
    queue_note_rest_over(g->queue, slot.id);
}

bool pending_set_resting(stream_group *g, stream_id id) {
    position at = g->pending_count ? locate(g, id) : end_of_list(g);
    if (at.found) leaf_set_resting(at.leaf, at.index, true);
    return at.found;
}

ALWAYS_INLINE void replace(stream_group *g, position at, stream_consumer *owner, int64_t time, int64_t deliveries) {
    if (unlikely(at.leaf->resting_count)) end_rest(g, at);
    uint32_t old_owner = leaf_owner_at(at.leaf, at.index);
    time = time_for(g, owner, time);
    leaf_redeliver(at.leaf, at.index, number_of(owner), time, deliveries);
    if (old_owner != number_of(owner)) {
        credit(g, owner, at.leaf, at.index);
        debit(g, old_owner, at.leaf, at.index + 1);
    }
    note_time(g, time);
    limit_staleness(g, at.leaf);
}

static NOINLINE void put_anywhere(stream_group *g, stream_id id, stream_consumer *owner, int64_t time,
                                  int64_t deliveries) {
    require(deliveries >= 0 && (!owner || (time >= 0 && consumer_numbered(g, number_of(owner)) == owner)));
    position at = g->pending_count ? locate(g, id) : end_of_list(g);
    if (at.found) {
        replace(g, at, owner, time, deliveries);
    } else {
        insert(g, at, owner, &(leaf_slot){id, time_for(g, owner, time), deliveries, number_of(owner), false, false});
    }
}

void pending_put(stream_group *g, stream_id id, stream_consumer *owner, int64_t time, int64_t deliveries) {
    position at = end_of_list(g);
    leaf_slot slot = {id, time, deliveries, number_of(owner), false, false};
    if (likely(owner && at.leaf && stream_id_less(last_id_in(at.leaf), id) && leaf_has_place_for(at.leaf, &slot))) {
        leaf_occupy(at.leaf, at.index, &slot);
        account_for_insertion(g, at, owner, &slot);
    } else {
        put_anywhere(g, id, owner, time, deliveries);
    }
}

void pending_update(pending_cursor *c, stream_consumer *owner, int64_t time, int64_t deliveries) {
    if (likely(c->leaf && c->layout == c->group->layout)) {
        replace(c->group, (position){c->leaf, c->index - 1, true}, owner, time, deliveries);
    } else {
        require(c->started);
        pending_put(c->group, c->id, owner, time, deliveries);
    }
}

void pending_restore(stream_group *g, const pending_entry *entry, bool has_payload) {
    require(!g->pending_count || stream_id_less(pending_last_id(g), entry->id));
    pending_put(g, entry->id, entry->owner, entry->time, entry->deliveries);
    if (!entry->owner) {
        /* That put it last in the order of release. It gets its own place back. */
        position at = end_of_list(g);
        require(at.leaf && entry->time < 0);
        leaf_redeliver(at.leaf, at.index - 1, LEAF_NO_OWNER, entry->time, entry->deliveries);
        g->next_release_rank = max_i64(g->next_release_rank - 1, pending_release_rank_of(entry->time) + 1);
        note_time(g, entry->time);
        limit_staleness(g, at.leaf);
    }
    if (!has_payload) needs_payload_gone(g->stream->groups, entry->id);
}

bool pending_remove(stream_group *g, stream_id id) {
    if (!g->pending_count) return false;
    position at = locate(g, id);
    if (!at.found) return false;
    pending_leaf *c = at.leaf;
    uint32_t owner = leaf_owner_at(c, at.index);
    leaf_erase(c, at.index);
    debit(g, owner, c, at.index);
    g->pending_count--;
    g->layout++;
    needs_acknowledged(g->stream, id);
    limit_staleness(g, c);
    /* Looking at the neighbours each time the count halves is often enough. */
    if (unlikely(c->count <= SPARSE_SLOTS && (c->count & (c->count - 1)) == 0)) tidy_sparse(g, c);
    if (unlikely(g->queue)) queue_note_finished(g->queue, id);
    return true;
}

static void remove_share(stream_group *g, stream_consumer *owner, pending_leaf *c) {
    holdings_remove(owner, c);
    if (!c->owner_count && !c->released_count) {
        drop_leaf(g, c);
        return;
    }
    leaf_slot slots[LEAF_SLOTS];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        if (leaf_owner_at(c, i) != owner->member.number) slots[kept++] = leaf_slot_at(c, i);
    }
    leaf_fill(c, slots, kept, kept);
}

/* A few entries go one by one, so that an ACKED trim is told of each and need not scan again. So do all those of a
 * queue, whose keys they free. More go by the leaf. */
void pending_remove_all_of(stream_group *g, stream_consumer *owner) {
    enum { FEW = 256 };
    if (owner->pending_count <= FEW || g->queue) {
        pending_cursor at = pending_seek(g, STREAM_ID_MIN, owner, PENDING_ANY_TIME);
        for (pending_entry entry; pending_next(&at, &entry);) pending_remove(g, entry.id);
        return;
    }
    if (owner->pending_count == g->pending_count) {
        tree_discard(g->leaves.root, leaf_free);
        g->leaves = (tree){0};
        g->recent = g->stale = NULL;
        owner->leaf_count = 0;
    }
    while (owner->leaf_count) remove_share(g, owner, holdings_last(owner));
    g->pending_count -= owner->pending_count;
    owner->pending_count = 0;
    g->layout++;
    needs_scan_again(g->stream->groups);
}
