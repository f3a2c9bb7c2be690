/* A group's pending entries, in ID order. An entry may outlive its payload. Each has one owner, or is released.
 * Work on one entry is O(log n), and O(1) next to the entry used last. */
#pragma once

#include "stream/group.h"
#include "stream/leaf.h"

typedef struct {
    stream_id id;
    stream_consumer *owner; /* NULL if released */
    /* Of the last delivery. A released entry's is negative, below any `now - min_idle` and rising in the order of
     * release, so that `time <= now - min_idle` always says whether an entry is due. */
    int64_t time;
    int64_t deliveries;
} pending_entry;

/* XNACK FATAL sets a delivery count to INT64_MAX, where it stays. A stock server would add 1 and show a negative
 * number, so it leaves this server as 2^62, and any count from there up is taken for INT64_MAX. */
#define DELIVERIES_EXPORT_LIMIT (INT64_C(1) << 62)
static inline int64_t deliveries_exported(int64_t count) { return min_i64(count, DELIVERIES_EXPORT_LIMIT); }
static inline int64_t deliveries_imported(int64_t count) { return count < DELIVERIES_EXPORT_LIMIT ? count : INT64_MAX; }
static inline int64_t deliveries_plus_one(int64_t count) {
    return count < DELIVERIES_EXPORT_LIMIT - 1 ? count + 1 : INT64_MAX;
}

bool pending_find(stream_group *g, stream_id id, pending_entry *entry);

/* Adds the entry or replaces it. `time` and `deliveries` are not negative. A NULL `owner` releases it, behind all that
 * were released before, and `time` is ignored. A new entry's payload must exist. */
void pending_put(stream_group *g, stream_id id, stream_consumer *owner, int64_t time, int64_t deliveries);

/* For loading and copying: adds an entry above all others exactly as it is, payload or no payload. */
void pending_restore(stream_group *g, const pending_entry *entry, bool has_payload);

/* A released entry's place in the order of release, as a number that files keep in place of its time; and back. */
static inline int64_t pending_release_rank_of(int64_t time) { return time - INT64_MIN; }
static inline int64_t pending_time_of_release_rank(int64_t rank) {
    return INT64_MIN + min_i64(max_i64(rank, 0), INT64_C(1) << 39);
}

/* For queue.c. False if it is not pending. */
bool pending_set_resting(stream_group *g, stream_id id);

/* False if it was not pending. */
bool pending_remove(stream_group *g, stream_id id);
void pending_remove_all_of(stream_group *g, stream_consumer *owner);

/* How many pending IDs are at most `id`. */
uint64_t pending_count_through(stream_group *g, stream_id id);

/* The lowest and highest pending IDs. The list must not be empty. */
stream_id pending_first_id(const stream_group *g);
stream_id pending_last_id(const stream_group *g);

/* Walks in ID order. The list may be changed in any way meanwhile, short of deleting `owner`. */
typedef struct {
    stream_group *group;
    const stream_consumer *owner;
    uint32_t owner_number;
    int64_t due_by;
    stream_id id; /* the one yielded last, or where to start */
    bool started;
    pending_leaf *leaf; /* NULL if the place has to be searched for */
    uint32_t index;     /* of the next slot to look at */
    uint64_t layout;
} pending_cursor;

/* As `due_by`. */
#define PENDING_ANY_TIME INT64_MAX
#define PENDING_RELEASED_ONLY INT64_C(-1)

/* From `start` on: the entries of `owner` (NULL for all) whose time is at most `due_by`. Neither filter scans the
 * leaves that it excludes. */
static inline pending_cursor pending_seek(stream_group *g, stream_id start, const stream_consumer *owner,
                                          int64_t due_by) {
    return (pending_cursor){.group = g,
                            .owner = owner,
                            .owner_number = owner ? owner->member.number : LEAF_ANY_OWNER,
                            .due_by = due_by,
                            .id = start};
}

static inline pending_entry pending_entry_of(const stream_group *g, leaf_slot slot) {
    roster_member *owner = slot.owner == LEAF_NO_OWNER ? NULL : g->consumers.by_number[slot.owner];
    return (pending_entry){slot.id, (stream_consumer *)owner, slot.time, slot.deliveries};
}

bool pending_cursor_settle(pending_cursor *c);

ALWAYS_INLINE bool pending_next(pending_cursor *c, pending_entry *entry) {
    bool is_next = c->leaf && c->layout == c->group->layout && c->index < c->leaf->count &&
                   leaf_matches(c->leaf, c->index, c->owner_number, c->due_by);
    if (unlikely(!is_next) && !pending_cursor_settle(c)) return false;
    *entry = pending_entry_of(c->group, leaf_slot_at(c->leaf, c->index++));
    c->id = entry->id;
    c->started = true;
    return true;
}

/* pending_put for the entry that the cursor yielded last, without the search. */
void pending_update(pending_cursor *c, stream_consumer *owner, int64_t time, int64_t deliveries);

/* Visits the entries that do not rest and whose time is at most `due_by`: the released in their order, then the longest
 * idle first, ties by ID. It stops when `visit` returns false. `visit` must not change the group: collect, then act.
 * With `need_payload`, entries whose payload is gone are passed over, and cost nothing the next time. O(1) when nothing
 * is due. */
typedef bool pending_visitor(void *context, const pending_entry *entry);
void pending_visit_by_age(stream_group *g, int64_t due_by, bool need_payload, pending_visitor *visit, void *context);

/* The time of the entry that would be visited first, or INT64_MAX. */
int64_t pending_oldest_time(stream_group *g, bool need_payload);

/* For XINFO HEALTH: the earliest delivery among the entries that have an owner (INT64_MAX if none), and the lowest ID
 * with the highest count (false if nothing is pending). */
int64_t pending_oldest_delivery(stream_group *g);
bool pending_most_delivered(stream_group *g, pending_entry *entry);
