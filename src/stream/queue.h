/* What makes a group a job queue. Only a group that needs one has a group_queue.
 *
 * A *waiting* entry is one that the group has passed over without a delivery, because of its time or its key. It is
 * not pending, has its payload, and is not above `last_delivered`. A *resting* entry is a pending one that searches by
 * age leave alone, with the time at which its rest ends; any pending_put ends the rest.
 *
 * Only the terms, the waiting IDs, the rests and the keys of pending entries without a payload are state. All else is
 * an *index*, worked out from those and the payloads. So replicas keep theirs by themselves, and a change of terms
 * drops it, to be made again in slices. */
#pragma once

#include "ds/chain.h"
#include "stream/group.h"
#include "stream/job_fields.h"
#include "stream/number_map.h"
#include "stream/tuple_set.h"

#define CROWD_PENDING (UINT64_C(1) << 32)

typedef struct group_queue {
    job_terms terms;
    /* Callers set these. */
    bool is_capped; /* so each entry that leaves the pending list stirs the readers */
    void *leases;
    void (*free_leases)(void *leases);

    /* The engine's own. An ID takes two columns. */
    stream_group *group;
    chain in_stream;
    tuple_set waiting;      /* ID, key, time */
    tuple_set rests;        /* ID, end */
    tuple_set rests_by_end; /* end, ID */
    tuple_set orphans;      /* ID, key: pending entries whose payload went */
    tuple_set eligible;     /* time, ID: waiting for nothing but that time */
    tuple_set behind;       /* time, ID: waiting for their key, if also for a time */
    tuple_set lines;        /* key, ID: waiting entries that have a key */
    number_map turns;       /* ID to key: pending entries that have one */
    number_map crowds;      /* key to how many of its entries are pending, times CROWD_PENDING, and how many wait */
    uint64_t indexed_waiting;
    bool is_indexed;
    stream_id indexed_through; /* if it is not */
    uint64_t admitted_key;
    bool is_admitting;
} group_queue;

/* How many exist, in all streams. */
extern size_t queue_count;

void queues_set_time(stream *s, int64_t now);
/* Ready entries are ordered by when they became so, and the engine has no clock. Call this before anything else. */
static inline void stream_tell_time(stream *s, int64_t now) {
    if (unlikely(s->has_queues)) queues_set_time(s, now);
}

/* Makes the group's queue if it has none. */
group_queue *queue_obtain(stream_group *g, int64_t now);
/* The stream's queues in turn, from NULL to NULL. */
group_queue *queue_after(const stream *s, const group_queue *q);

/* The names are copied. Returns whether that changed them. */
bool queue_set_terms(group_queue *q, job_terms terms);

/* Indexes up to `*budget` entries, and deducts them. Returns whether the index is whole. */
bool queue_index_some(group_queue *q, size_t *budget);
/* Worth calling before many queue_hold on a queue whose terms are still to come. */
void queue_drop_index(group_queue *q);

static inline uint64_t queue_waiting_count(const stream_group *g) { return g->queue ? g->queue->waiting.count : 0; }
/* How many waiting IDs are at most `id`. */
uint64_t queue_waiting_through(const stream_group *g, stream_id id);
/* The lowest waiting ID from `from` on, and the lowest above `*id`. */
bool queue_first_waiting(const stream_group *g, stream_id from, stream_id *id);
static inline bool queue_next_waiting(const stream_group *g, stream_id *id) {
    return stream_id_increment(id) && queue_first_waiting(g, *id, id);
}
static inline bool queue_is_waiting(const stream_group *g, stream_id id) {
    stream_id first;
    return unlikely(g->queue) && queue_first_waiting(g, id, &first) && stream_id_equal(first, id);
}

/* The entry's marks. It starts to load what queue_admit will look at, so call it for several entries before that. */
job_marks queue_foresee(const group_queue *q, const stream_entry *entry);
/* For the entry that a read has come to, which is neither pending nor waiting. The index must be whole. If it may not
 * be handed out now, it becomes a waiting one and the result is false. */
bool queue_admit(group_queue *q, stream_id id, job_marks marks);
/* Takes the entry that has been ready longest off the waiting ones, as if it had just been admitted. The caller must
 * then deliver it. */
bool queue_admit_ready(group_queue *q, int64_t now, stream_id *id);
/* A first pending_put for the entry that has just been admitted. With no `owner` it is finished instead, as by NOACK.
 */
void queue_deliver_admitted(group_queue *q, stream_id id, stream_consumer *owner, int64_t time);

/* Starts to load what finishing these entries will look at. */
void queue_foresee_finish(const group_queue *q, const stream_id *ids, size_t count);

/* Makes an entry a waiting one, even a pending entry. Does nothing if it is waiting or has no payload. */
void queue_hold(group_queue *q, stream_id id);
/* Finishes a waiting entry. False if it is none. pending_put delivers one. */
bool queue_cancel(group_queue *q, stream_id id);

/* An ID in the order of some time, ties by ID. Start from all zero. */
typedef struct {
    int64_t time;
    stream_id id;
} timed_id;

/* Step to the next waiting entry that has its key's turn, with the time from which it is ready; and to the next rest,
 * with its end. */
bool queue_next_eligible(const group_queue *q, timed_id *at);
bool queue_next_rest(const group_queue *q, timed_id *at);
uint64_t queue_ready_count(const group_queue *q, int64_t now);
/* Whether a read that came to this entry would hand it out. */
bool queue_would_admit(const group_queue *q, const job_terms *terms, const stream_entry *entry, int64_t now);

/* Has a pending entry rest until then, which is positive. Does nothing if it is not pending. */
void queue_start_rest(group_queue *q, stream_id id, int64_t until);
/* 0 if it does not rest. A rest that has ended stays until the entry is handed out. */
int64_t queue_rest_end(const stream_group *g, stream_id id);

/* XINFO WAITING. Entries that are not indexed yet count as delayed. */
typedef struct {
    uint64_t delayed, behind_key, ready, resting;
    int64_t next_due; /* INT64_MAX if none */
} queue_census;
queue_census queue_take_census(const stream_group *g, int64_t now);

/* Gives a pending entry that has no payload its key. Does nothing for any other. */
void queue_restore_orphan(group_queue *q, stream_id id, uint64_t key);

/* For the engine. */
static inline tuple tuple_of_id(stream_id id, uint64_t third, uint64_t fourth) {
    return (tuple){{id.ms, id.seq, third, fourth}};
}
static inline stream_id tuple_id(const tuple *t, unsigned column) {
    return (stream_id){t->at[column], t->at[column + 1]};
}
/* In a set whose tuples begin with an ID, step to the next. Start from all zero. */
static inline bool tuple_next_by_id(const tuple_set *set, tuple *t) {
    stream_id id = tuple_id(t, 0);
    if (!stream_id_increment(&id)) return false;
    *t = tuple_of_id(id, 0, 0);
    return tuple_set_find(set, t, 0, t);
}

/* After an entry has joined the pending list, has left it, or has been put again while it rested. */
void queue_note_pending(group_queue *q, stream_id id);
void queue_note_finished(group_queue *q, stream_id id);
void queue_note_rest_over(group_queue *q, stream_id id);
/* Before the payload of a pending entry goes; and before any one entry's does. */
void queue_note_orphan(group_queue *q, stream_id id);
void queues_note_deletion(stream *s, stream_id id);

void queue_copy(stream_group *to, const group_queue *from);
size_t queue_memory(const group_queue *q);
/* The first when its group leaves a stream that stays. */
void queue_unlink(group_queue *q);
void queue_free(group_queue *q);
