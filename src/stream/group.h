/* Consumer groups and their consumers. A group's pending list is in pending.h. */
#pragma once

#include "stream/id_heap.h"
#include "stream/roster.h"
#include "stream/stream.h"

/* In files and effects, released entries belong to a consumer of this name, because 5.0 needs every pending entry to
 * have an owner. No real consumer may have it: whoever reads the name there releases the entries. */
#define STREAM_RELEASED_OWNER SLICE("__freshet_released__")
/* The same for the waiting entries of queue.h. */
#define STREAM_WAITING_OWNER SLICE("__freshet_waiting__")

static inline bool stream_name_is_reserved(slice consumer) {
    return slice_equal(consumer, STREAM_RELEASED_OWNER) || slice_equal(consumer, STREAM_WAITING_OWNER);
}

enum { STREAM_UNKNOWN = -1 }; /* as `entries_read`, a lag or `active_time` */

typedef struct {
    roster_member member; /* .name */
    /* Callers set these. It is seen, as in 5.0, by a history read and whenever it gets entries. `polled_time` also
     * counts the attempts that got nothing. */
    int64_t seen_time, active_time, polled_time;
    uint64_t pending_count;
    /* The leaves that hold its pending entries, in order, at leaves[leaves_head] and after. */
    struct pending_leaf **leaves;
    uint32_t leaves_head, leaf_count, leaves_capacity;
} stream_consumer;

typedef struct {
    uint64_t lost_undelivered, lost_pending, dead_lettered;
} stream_group_losses;

typedef struct stream_group {
    roster_member member; /* .name */
    stream *stream;
    stream_id last_delivered;
    int64_t entries_read;
    uint64_t pending_count, released_count; /* the first includes the second */
    roster consumers;                       /* .count */
    stream_policy_memo policy;
    struct group_queue *queue; /* NULL until it needs one */

    /* The engine's own. */
    stream_group_losses losses;
    bool overtaken; /* see needs.h */
    uint64_t overtaken_at;
    id_heap_node position;            /* at most `last_delivered` */
    id_heap_node needed_from;         /* it needs no entry below this; in no heap while it is overtaken */
    struct stream_group *next_losing; /* during a trim */
    tree leaves;
    struct pending_leaf *recent, *stale;
    uint32_t recent_index;
    uint64_t layout;           /* changes whenever pending entries move */
    int64_t next_release_rank; /* the order of release */
    int64_t oldest_bound;      /* no pending entry has an earlier time */
    int64_t oldest_with_payload_bound;
} stream_group;

size_t stream_group_count(const stream *s);
/* In name order. The first call after a group was made or destroyed sorts. */
stream_group *stream_group_at(const stream *s, size_t place);
/* In any order, and never sorting. The order changes as groups come, go or are moved, and with ACKED. */
stream_group *stream_group_unordered(const stream *s, size_t place);
stream_group *stream_group_find(const stream *s, slice name);
/* NULL if the name is taken. */
stream_group *stream_group_create(stream *s, slice name, stream_id last_delivered, int64_t entries_read);
/* Returns at once, however much is pending. */
void stream_group_destroy(stream_group *g);

/* XGROUP SETID. Waiting entries above the new position are forgotten, since they will be read again. */
void stream_group_set_position(stream_group *g, stream_id last_delivered, int64_t entries_read);
/* After a read of the `count` (at least 1) entries that follow `last_delivered`, from `first` to `last`. */
void stream_group_note_read(stream_group *g, stream_id first, stream_id last, uint64_t count);
/* XCLAIM's LASTID: moves forward, never back, and counts the entries passed just as stream_group_note_read does. So an
 * effect that carries LASTID repeats `entries_read` too. Returns whether the group moved. */
bool stream_group_advance(stream_group *g, stream_id last_delivered);

/* 7.0's lag, from the counters: STREAM_UNKNOWN where they cannot tell. The exact one is stream_count_above. */
int64_t stream_group_lag(const stream_group *g);
/* What `entries_read` is for a group at `id`, if the counters can tell. */
int64_t stream_entries_read_at(const stream *s, stream_id id);

stream_group_losses stream_group_get_losses(const stream_group *g);
void stream_group_set_losses(stream_group *g, stream_group_losses losses);
static inline void stream_group_count_dead_letter(stream_group *g) { g->losses.dead_lettered++; }

static inline stream_consumer *stream_consumer_find(const stream_group *g, slice name) {
    return (stream_consumer *)roster_find(&g->consumers, name);
}
/* In name order. To delete while walking, collect first: each deletion makes the next call sort again. */
static inline stream_consumer *stream_consumer_at(const stream_group *g, size_t place) {
    return (stream_consumer *)roster_at(&g->consumers, place);
}
/* What 7.2 means by seen. */
static inline int64_t stream_consumer_last_attempt(const stream_consumer *consumer) {
    return max_i64(consumer->seen_time, consumer->polled_time);
}
/* The name must be free, and not a reserved one. It is seen at `now`, and has never been active. */
stream_consumer *stream_consumer_create(stream_group *g, slice name, int64_t now);
/* Drops its pending entries too. */
void stream_consumer_delete(stream_group *g, stream_consumer *consumer);
