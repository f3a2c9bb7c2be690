/* The part of pending.h that changes the list. Searches are in pending_search.c. */
#include "stream/pending.h"

#include "base/panic.h"
#include "stream/chunk_edit.h"
#include "stream/holdings.h"
#include "stream/needs.h"

enum { FIRST_CAPACITY = 4, SPARSE_SLOTS = CHUNK_SLOTS / 4, MERGED_SLOTS = CHUNK_SLOTS / 2 };

static stream_consumer *consumer_numbered(const stream_group *g, uint32_t number) {
    return number == CHUNK_NO_OWNER ? NULL : (stream_consumer *)g->consumers.by_number[number];
}

static uint32_t number_of(const stream_consumer *owner) { return owner ? owner->member.number : CHUNK_NO_OWNER; }

ALWAYS_INLINE stream_id last_id_in(const pending_chunk *c) { return chunk_id_at(c, c->count - 1U); }

stream_id pending_first_id(const stream_group *g) { return chunk_id_at(chunk_of(g->chunks.first), 0); }
stream_id pending_last_id(const stream_group *g) { return last_id_in(chunk_of(g->chunks.last)); }

typedef struct {
    pending_chunk *chunk;
    uint32_t index;
    bool found;
} position;

static NOINLINE position search(stream_group *g, stream_id id) {
    pending_chunk *c = g->recent;
    uint32_t index = g->recent_index + 1;
    if (!c || stream_id_less(id, c->page.base) || stream_id_less(last_id_in(c), id)) {
        c = chunk_of(tree_find(&g->chunks, id));
        require(c);
        if (c != g->recent) prefetch_bytes(c->slots.narrow, c->count * sizeof(narrow_slot));
        g->recent = c;
        index = 0;
    }
    if (index >= c->count || !stream_id_equal(chunk_id_at(c, index), id)) index = chunk_search(c, id);
    g->recent_index = index;
    return (position){c, index, index < c->count && stream_id_equal(chunk_id_at(c, index), id)};
}

/* Where `id` is or would go. The list must not be empty. After a removal, the next entry is at the same index. */
ALWAYS_INLINE position locate(stream_group *g, stream_id id) {
    position at = {g->recent, g->recent_index, true};
    if (likely(at.chunk && at.index < at.chunk->count && stream_id_equal(chunk_id_at(at.chunk, at.index), id)))
        return at;
    return search(g, id);
}

bool pending_find(stream_group *g, stream_id id, pending_entry *entry) {
    if (!g->pending_count) return false;
    position at = locate(g, id);
    if (at.found) *entry = pending_entry_of(g, chunk_slot_at(at.chunk, at.index));
    return at.found;
}

uint64_t pending_count_through(stream_group *g, stream_id id) {
    if (!g->pending_count) return 0;
    position at = locate(g, id);
    tree_refresh(&g->chunks, chunk_summarize);
    return tree_count_before(&at.chunk->page) + at.index + at.found;
}

/* At most one chunk is left with inexact extremes, so that no query has to scan many. */
ALWAYS_INLINE void limit_staleness(stream_group *g, pending_chunk *c) {
    if (g->stale == c || likely(!chunk_is_stale(c))) return;
    if (g->stale && chunk_is_stale(g->stale)) chunk_settle(g->stale);
    g->stale = c;
}

/* These two follow a change to the slot at `index`. */
ALWAYS_INLINE void credit(stream_group *g, stream_consumer *owner, pending_chunk *c, uint32_t index) {
    if (unlikely(!owner)) {
        g->released_count++;
        return;
    }
    owner->pending_count++;
    if (holdings_last(owner) == c || (index > 0 && chunk_owner_at(c, index - 1) == owner->member.number)) return;
    holdings_add(owner, c);
}

ALWAYS_INLINE void debit(stream_group *g, uint32_t number, pending_chunk *c, uint32_t index) {
    stream_consumer *owner = consumer_numbered(g, number);
    if (unlikely(!owner)) {
        if (--g->released_count == 0) g->next_ticket = 0;
        return;
    }
    bool has_more = --owner->pending_count &&
                    ((index < c->count && chunk_owner_at(c, index) == number) || chunk_has_owner(c, number, index));
    if (!has_more) holdings_remove(owner, c);
}

ALWAYS_INLINE void note_time(stream_group *g, int64_t time) {
    g->oldest_bound = min_i64(g->oldest_bound, time);
    g->oldest_with_payload_bound = min_i64(g->oldest_with_payload_bound, time);
}

static pending_chunk *add_chunk(stream_group *g, tree_page *before, const chunk_slot *slots, uint32_t count) {
    pending_chunk *c = chunk_new(slots, count, before ? CHUNK_SLOTS : FIRST_CAPACITY);
    if (tree_insert_after(&g->chunks, before, &c->page)) tree_refresh(&g->chunks, chunk_summarize);
    return c;
}

static void drop_chunk(stream_group *g, pending_chunk *c) {
    if (g->recent == c) g->recent = NULL;
    if (g->stale == c) g->stale = NULL;
    tree_remove(&g->chunks, &c->page);
    chunk_free(&c->page);
}

/* Tells the owners of slots that have moved between two chunks. */
static void follow_move(stream_group *g, const chunk_slot *slots, uint32_t count, pending_chunk *from,
                        pending_chunk *to) {
    for (uint32_t i = 0; i < count; i++) {
        stream_consumer *owner = consumer_numbered(g, slots[i].owner);
        if (!owner || (i > 0 && slots[i - 1].owner == slots[i].owner)) continue;
        if (!chunk_has_owner(from, slots[i].owner, 0)) holdings_remove(owner, from);
        holdings_add(owner, to);
    }
}

static NOINLINE position split(stream_group *g, position at) {
    enum { HALF = CHUNK_SLOTS / 2 };
    chunk_slot slots[CHUNK_SLOTS];
    chunk_unpack(at.chunk, slots);
    chunk_fill(at.chunk, slots, HALF, CHUNK_SLOTS);
    pending_chunk *right = add_chunk(g, &at.chunk->page, slots + HALF, HALF);
    follow_move(g, slots + HALF, HALF, at.chunk, right);
    return at.index <= HALF ? at : (position){right, at.index - HALF, false};
}

static bool merge(stream_group *g, pending_chunk *left, pending_chunk *right) {
    if (!left || !right || left->count + right->count > MERGED_SLOTS) return false;
    chunk_slot slots[MERGED_SLOTS];
    uint32_t kept = chunk_unpack(left, slots), moved = chunk_unpack(right, slots + kept);
    chunk_fill(left, slots, kept + moved, MERGED_SLOTS);
    right->count = 0;
    follow_move(g, slots + kept, moved, right, left);
    drop_chunk(g, right);
    return true;
}

static NOINLINE void tidy_sparse(stream_group *g, pending_chunk *c) {
    if (c->count == 0) {
        drop_chunk(g, c);
        return;
    }
    /* The first chunk of a list that is acknowledged in order is about to go anyway. */
    if (&c->page == g->chunks.first || merge(g, chunk_of(tree_previous(&c->page)), c)) return;
    merge(g, c, chunk_of(tree_next(&c->page)));
}

ALWAYS_INLINE void account_for_insertion(stream_group *g, position at, stream_consumer *owner, const chunk_slot *slot) {
    note_time(g, slot->time);
    g->pending_count++;
    g->layout++;
    needs_note(g, slot->id);
    credit(g, owner, at.chunk, at.index);
}

/* `at.chunk` is NULL if the list is empty. */
static void insert(stream_group *g, position at, stream_consumer *owner, const chunk_slot *slot) {
    if (!at.chunk || (at.index == CHUNK_SLOTS && &at.chunk->page == g->chunks.last)) {
        at = (position){add_chunk(g, g->chunks.last, slot, 1), 0, false};
    } else {
        if (at.chunk->count == CHUNK_SLOTS) at = split(g, at);
        chunk_insert(at.chunk, at.index, *slot);
    }
    account_for_insertion(g, at, owner, slot);
}

static position end_of_list(const stream_group *g) {
    pending_chunk *c = chunk_of(g->chunks.last);
    return (position){c, c ? c->count : 0, false};
}

ALWAYS_INLINE int64_t time_for(stream_group *g, const stream_consumer *owner, int64_t time) {
    return likely(owner) ? time : INT64_MIN + g->next_ticket++;
}

ALWAYS_INLINE void replace(stream_group *g, position at, stream_consumer *owner, int64_t time, int64_t deliveries) {
    uint32_t old_owner = chunk_owner_at(at.chunk, at.index);
    time = time_for(g, owner, time);
    chunk_redeliver(at.chunk, at.index, number_of(owner), time, deliveries);
    if (old_owner != number_of(owner)) {
        credit(g, owner, at.chunk, at.index);
        debit(g, old_owner, at.chunk, at.index + 1);
    }
    note_time(g, time);
    limit_staleness(g, at.chunk);
}

static NOINLINE void put_anywhere(stream_group *g, stream_id id, stream_consumer *owner, int64_t time,
                                  int64_t deliveries) {
    position at = g->pending_count ? locate(g, id) : end_of_list(g);
    if (at.found) {
        replace(g, at, owner, time, deliveries);
    } else {
        insert(g, at, owner, &(chunk_slot){id, time_for(g, owner, time), deliveries, number_of(owner), false});
    }
}

void pending_put(stream_group *g, stream_id id, stream_consumer *owner, int64_t time, int64_t deliveries) {
    position at = end_of_list(g);
    chunk_slot slot = {id, time, deliveries, number_of(owner), false};
    if (likely(owner && at.chunk && stream_id_less(last_id_in(at.chunk), id) && chunk_has_place_for(at.chunk, &slot))) {
        chunk_occupy(at.chunk, at.index, &slot);
        account_for_insertion(g, at, owner, &slot);
    } else {
        put_anywhere(g, id, owner, time, deliveries);
    }
}

void pending_update(pending_cursor *c, stream_consumer *owner, int64_t time, int64_t deliveries) {
    if (likely(c->chunk && c->layout == c->group->layout)) {
        replace(c->group, (position){c->chunk, c->index - 1, true}, owner, time, deliveries);
    } else {
        pending_put(c->group, c->id, owner, time, deliveries);
    }
}

void pending_restore(stream_group *g, const pending_entry *entry, bool has_payload) {
    pending_put(g, entry->id, entry->owner, entry->time, entry->deliveries);
    if (!entry->owner) {
        position at = end_of_list(g);
        require(at.chunk);
        chunk_redeliver(at.chunk, at.index - 1, CHUNK_NO_OWNER, entry->time, entry->deliveries);
        g->next_ticket = max_i64(g->next_ticket - 1, pending_ticket_of(entry->time) + 1);
        note_time(g, entry->time);
        limit_staleness(g, at.chunk);
    }
    if (!has_payload) needs_payload_gone(g->stream->groups, entry->id);
}

bool pending_remove(stream_group *g, stream_id id) {
    if (!g->pending_count) return false;
    position at = locate(g, id);
    if (!at.found) return false;
    pending_chunk *c = at.chunk;
    uint32_t owner = chunk_owner_at(c, at.index);
    chunk_erase(c, at.index);
    debit(g, owner, c, at.index);
    g->pending_count--;
    g->layout++;
    needs_acknowledged(g->stream, id);
    limit_staleness(g, c);
    /* Looking at the neighbours each time the count halves is often enough. */
    if (unlikely(c->count <= SPARSE_SLOTS && (c->count & (c->count - 1)) == 0)) tidy_sparse(g, c);
    return true;
}

static void remove_share(stream_group *g, stream_consumer *owner, pending_chunk *c) {
    holdings_remove(owner, c);
    if (!c->owner_count && !c->released_count) {
        drop_chunk(g, c);
        return;
    }
    chunk_slot slots[CHUNK_SLOTS];
    uint32_t kept = 0;
    for (uint32_t i = 0; i < c->count; i++) {
        if (chunk_owner_at(c, i) != owner->member.number) slots[kept++] = chunk_slot_at(c, i);
    }
    chunk_fill(c, slots, kept, kept);
}

void pending_remove_all_of(stream_group *g, stream_consumer *owner) {
    enum { FEW = 256 };
    if (owner->pending_count <= FEW) {
        pending_cursor at = pending_seek(g, STREAM_ID_MIN, owner, PENDING_ANY_TIME);
        for (pending_entry entry; pending_next(&at, &entry);) pending_remove(g, entry.id);
        return;
    }
    if (owner->pending_count == g->pending_count) {
        tree_discard(g->chunks.root, chunk_free);
        g->chunks = (tree){0};
        g->recent = g->stale = NULL;
        owner->chunk_count = 0;
    }
    while (owner->chunk_count) remove_share(g, owner, holdings_last(owner));
    g->pending_count -= owner->pending_count;
    owner->pending_count = 0;
    g->layout++;
    needs_sweep_again(g->stream->groups);
}
