/* A stream: its entries and counters. Reading is in cursor.h, trimming in trim.h, groups in group.h and pending.h,
 * idempotent producers in tokens.h. Callers read the fields of these structures freely, and change them only through
 * functions unless a comment says otherwise. A stream, a group and a consumer never move. */
#pragma once

#include "stream/block.h"

/* The most that one entry's names and values may add up to. */
enum { STREAM_ENTRY_MAX_BYTES = 1 << 30 };

/* Where the policies remember which rule applies. The engine only zeroes it, in new objects and in copies. */
typedef struct {
    uint32_t generation;
    int32_t rule;
    int64_t due;
} stream_policy_memo;

/* While a stream moves to or from another server in pieces. A new stream and a copy have none of them. */
enum {
    STREAM_DEPARTING = 1, /* the engine clears it when IDs can be used again */
    STREAM_ARRIVING = 2,
    STREAM_UNTOUCHED = 4 /* whoever records a change clears it */
};

typedef struct stream {
    tree blocks;
    uint64_t length;
    stream_id last_id;
    uint64_t entries_added;       /* callers may set this, to at least `length`, */
    stream_id max_deleted;        /* and this */
    uint64_t block_bytes;         /* their weights */
    struct stream_groups *groups; /* NULL until the first */
    struct stream_tokens *tokens; /* likewise */
    stream_policy_memo policy;
    /* Where the last seek ended, since the next is usually just after. The block may be NULL, the index any number. */
    const stream_block *sought_block;
    uint16_t sought_index;
    bool tail_closed : 1; /* the next entry starts a block */
    bool has_ledger : 1;  /* see storage.c */
    bool has_joined : 1;  /* it has, or has had, such a block */
    bool has_queues : 1;  /* see queue.h */
    bool is_stirred : 1;  /* a queue's blocked readers may have work, or may have it sooner; callers clear this */
    uint8_t transit;      /* callers set these flags */
    uint32_t block_count; /* of nodes */
} stream;
_Static_assert(sizeof(stream) <= 128, "a byte more would cost every stream the next size class");

/* stream-node-max-bytes and stream-node-max-entries. 0 is no limit. */
typedef struct {
    uint64_t bytes, entries;
} stream_block_limits;

stream *stream_new(void);
/* These three fit value_ops. Freeing returns at once, however big the stream. */
void stream_free(void *value);
void *stream_copy(const void *value);
size_t stream_memory(const void *value, size_t samples);

/* The ID that `*` stands for at `now`. False if the last possible ID is used up. */
static inline bool stream_next_id(const stream *s, int64_t now, stream_id *id) {
    if (now > 0 && (uint64_t)now > s->last_id.ms) {
        *id = (stream_id){(uint64_t)now, 0};
        return true;
    }
    *id = s->last_id;
    return stream_id_increment(id);
}

/* `id` must be above `last_id`. `words` are `pairs` (at least 1) names and values in turn, STREAM_ENTRY_MAX_BYTES at
 * most in all. Invalidates entry cursors, as every change to the entries does. */
void stream_append(stream *s, stream_id id, const slice *words, size_t pairs, stream_block_limits limits);

/* Takes over a block whose IDs are all above `last_id`. */
void stream_append_block(stream *s, stream_block *b);

/* For storage.c: puts `b` in the place of these neighbours, whose live entries it has, and frees them. */
void stream_replace_blocks(stream *s, stream_block *const *old, size_t count, stream_block *b);

/* XDEL: raises `max_deleted`, leaves pending records alone, and cancels waiting ones. False if there is no such entry.
 */
bool stream_delete(stream *s, stream_id id);

/* XSETID. `id` must not be below the last live entry. */
void stream_set_last_id(stream *s, stream_id id);

/* The first and last live entries' IDs; 0-0 if the stream is empty. */
static inline stream_id stream_first_id(const stream *s) {
    const stream_block *b = block_of(s->blocks.first);
    return b ? block_id_at(b, b->head) : STREAM_ID_MIN;
}
stream_id stream_top_id(const stream *s);

bool stream_contains(const stream *s, stream_id id);
/* Live entries below, and above, `id`. Exact, O(log n). */
uint64_t stream_count_below(const stream *s, stream_id id);
uint64_t stream_count_above(const stream *s, stream_id id);

/* For trim.c: the ID that has `rank` entries before it and the rank at which its node starts; and the removal of the
 * first `count` entries, of which the groups are not told. */
stream_id stream_id_at_rank(const stream *s, uint64_t rank, uint64_t *block_rank);
void stream_drop_front(stream *s, uint64_t count);
