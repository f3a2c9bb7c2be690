#include "stream/group.h"

#include "base/checked.h"
#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "stream/cursor.h"
#include "stream/needs.h"
#include "stream/pending.h"

/* A zeroed group or consumer of `size` bytes, followed by its name, and added to the roster. */
static void *new_member(roster *r, size_t size, slice name) {
    roster_member *member = mem_zalloc_settled(size + name.len);
    char *stored = (char *)member + size;
    copy_bytes(stored, name.ptr, name.len);
    member->name = (slice){stored, name.len};
    roster_add(r, member);
    return member;
}

size_t stream_group_count(const stream *s) { return s->groups ? s->groups->members.count : 0; }

stream_group *stream_group_at(const stream *s, size_t place) {
    return (stream_group *)roster_at(&s->groups->members, place);
}

stream_group *stream_group_unordered(const stream *s, size_t place) {
    return container_of(s->groups->by_position.nodes[place], stream_group, position);
}

stream_group *stream_group_find(const stream *s, slice name) {
    return s->groups ? (stream_group *)roster_find(&s->groups->members, name) : NULL;
}

stream_group *stream_group_create(stream *s, slice name, stream_id last_delivered, int64_t entries_read) {
    if (stream_group_find(s, name)) return NULL;
    if (!s->groups) s->groups = mem_zalloc_settled(sizeof *s->groups);
    stream_group *g = new_member(&s->groups->members, sizeof *g, name);
    g->stream = s;
    needs_reach_back(g, last_delivered);
    g->oldest_bound = g->oldest_with_payload_bound = INT64_MAX;
    stream_group_set_position(g, last_delivered, entries_read);
    return g;
}

static void free_consumer(roster_member *member) {
    mem_free((void *)((stream_consumer *)member)->leaves);
    mem_free(member);
}

static bool free_group_some(void *garbage) {
    stream_group *g = garbage;
    if (!roster_drain_some(&g->consumers, free_consumer)) return false;
    tree_discard(g->leaves.root, leaf_free);
    if (g->queue) queue_free(g->queue);
    mem_free(g);
    return true;
}

static void free_group(roster_member *member) { reclaim(member, free_group_some); }

static bool free_groups_some(void *garbage) {
    stream_groups *groups = garbage;
    if (!roster_drain_some(&groups->members, free_group)) return false;
    id_queue_free(&groups->acknowledged);
    id_heap_free(&groups->by_position);
    id_heap_free(&groups->by_need);
    mem_free(groups);
    return true;
}

void stream_groups_free(stream *s) {
    if (s->groups) reclaim(s->groups, free_groups_some);
    s->groups = NULL;
    s->has_queues = false;
}

void stream_group_destroy(stream_group *g) {
    stream *s = g->stream;
    needs_forget_group(g);
    if (g->queue) queue_unlink(g->queue);
    roster_remove(&s->groups->members, &g->member);
    free_group(&g->member);
    if (!s->groups->members.count) stream_groups_free(s);
}

size_t stream_groups_memory(const stream *s) {
    if (!s->groups) return 0;
    size_t bytes = mem_size_of(s->groups) + roster_memory(&s->groups->members) +
                   mem_size_of(s->groups->acknowledged.items) + mem_size_of((void *)s->groups->by_position.nodes) +
                   mem_size_of((void *)s->groups->by_need.nodes);
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_unordered(s, i);
        bytes += mem_size_of(g) + roster_memory(&g->consumers) + (g->queue ? queue_memory(g->queue) : 0);
        for (const tree_page *page = g->leaves.first; page; page = tree_next(page)) bytes += leaf_memory(leaf_of(page));
        for (uint32_t number = 1; number < g->consumers.capacity; number++) {
            const stream_consumer *consumer = (const stream_consumer *)g->consumers.by_number[number];
            if (consumer) bytes += mem_size_of(consumer) + consumer->leaves_capacity * sizeof(pending_leaf *);
        }
    }
    return bytes;
}

void stream_group_set_position(stream_group *g, stream_id last_delivered, int64_t entries_read) {
    require(entries_read >= STREAM_UNKNOWN);
    for (stream_id id = last_delivered; queue_next_waiting(g, &id);) queue_cancel(g->queue, id);
    needs_note(g, last_delivered);
    id_heap_set(&g->stream->groups->by_position, &g->position, last_delivered);
    g->last_delivered = last_delivered;
    g->entries_read = entries_read;
}

/* The counters tell only at the two ends of the stream, and at its front only if no entry was deleted from within. */
int64_t stream_entries_read_at(const stream *s, stream_id id) {
    int64_t added = (int64_t)s->entries_added;
    if (added == 0) return 0;
    if (stream_id_less(s->last_id, id)) return STREAM_UNKNOWN;
    if (s->length == 0) return added;
    if (!stream_id_is_zero(id) && stream_id_less(id, s->max_deleted)) return STREAM_UNKNOWN;
    if (stream_id_equal(id, s->last_id)) return added;
    stream_id first = stream_first_id(s);
    if (!stream_id_less(s->max_deleted, first) || stream_id_less(first, id)) return STREAM_UNKNOWN;
    return added - (int64_t)s->length + stream_id_equal(id, first);
}

/* Whether `entries_read` is known and no entry was deleted from where the group stands onwards. */
static bool counts_reliably(const stream_group *g) {
    stream_id max_deleted = g->stream->max_deleted;
    return g->entries_read != STREAM_UNKNOWN &&
           (stream_id_is_zero(max_deleted) || stream_id_less(max_deleted, g->last_delivered));
}

void stream_group_note_read(stream_group *g, stream_id first, stream_id last, uint64_t count) {
    const stream *s = g->stream;
    require(stream_id_less(g->last_delivered, first));
    if (unlikely(g->overtaken)) needs_end_overtaking(g);
    if (likely(counts_reliably(g) && !stream_id_less(g->last_delivered, stream_first_id(s)))) {
        g->entries_read = saturating_add(g->entries_read, (int64_t)count);
    } else {
        int64_t at_first = stream_entries_read_at(s, first);
        g->entries_read =
            at_first == STREAM_UNKNOWN ? stream_entries_read_at(s, last) : at_first + ((int64_t)count - 1);
    }
    g->last_delivered = last;
}

bool stream_group_advance(stream_group *g, stream_id last_delivered) {
    enum { WALKED = 128 };
    if (!stream_id_less(g->last_delivered, last_delivered)) return false;
    stream_cursor at = stream_seek_after(g->stream, g->last_delivered);
    stream_id first = last_delivered;
    uint64_t count = 0;
    for (stream_id id; count < WALKED && stream_step(&at, &id) && !stream_id_less(last_delivered, id);) {
        if (count++ == 0) first = id;
    }
    if (count == WALKED) {
        count = stream_count_above(g->stream, g->last_delivered) - stream_count_above(g->stream, last_delivered);
    }
    if (count) stream_group_note_read(g, first, last_delivered, count);
    needs_note(g, last_delivered);
    g->last_delivered = last_delivered;
    return true;
}

int64_t stream_group_lag(const stream_group *g) {
    const stream *s = g->stream;
    if (s->length == 0) return 0;
    stream_id first = stream_first_id(s);
    if (stream_id_less(g->last_delivered, first) && stream_id_less(s->max_deleted, first)) return (int64_t)s->length;
    int64_t read = counts_reliably(g) ? g->entries_read : stream_entries_read_at(s, g->last_delivered);
    return read == STREAM_UNKNOWN ? STREAM_UNKNOWN : max_i64((int64_t)s->entries_added - read, 0);
}

/* A restored counter may start at the most that a reply or a note can carry. */
static uint64_t as_reported(uint64_t count) { return count > INT64_MAX ? INT64_MAX : count; }

stream_group_losses stream_group_get_losses(const stream_group *g) {
    stream_group_losses losses = g->losses;
    if (g->overtaken) losses.lost_undelivered += g->stream->groups->trimmed - g->overtaken_at;
    return (stream_group_losses){as_reported(losses.lost_undelivered), as_reported(losses.lost_pending),
                                 as_reported(losses.dead_lettered)};
}

void stream_group_set_losses(stream_group *g, stream_group_losses losses) {
    if (g->overtaken) needs_end_overtaking(g);
    g->losses = losses;
}

stream_consumer *stream_consumer_create(stream_group *g, slice name, int64_t now) {
    require(!stream_name_is_reserved(name));
    stream_consumer *consumer = new_member(&g->consumers, sizeof *consumer, name);
    consumer->seen_time = now;
    consumer->active_time = STREAM_UNKNOWN;
    return consumer;
}

void stream_consumer_delete(stream_group *g, stream_consumer *consumer) {
    pending_remove_all_of(g, consumer);
    roster_remove(&g->consumers, &consumer->member);
    free_consumer(&consumer->member);
}
