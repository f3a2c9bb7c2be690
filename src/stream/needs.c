#include "stream/needs.h"

#include "base/panic.h"
#include "stream/cursor.h"
#include "stream/pending.h"
#include "stream/trim.h"

void needs_reach_back(stream_group *g, stream_id id) { id_heap_set(&g->stream->groups->by_need, &g->needed_from, id); }

void needs_end_overtaking(stream_group *g) {
    g->losses = stream_group_get_losses(g);
    g->overtaken = false;
    needs_reach_back(g, g->last_delivered);
}

void needs_scan_again(stream_groups *groups) {
    groups->scanned_through = STREAM_ID_MIN;
    id_queue_free(&groups->acknowledged);
}

void needs_list_acknowledged(stream *s, stream_id id) {
    enum { ALWAYS_LISTED = 64 };
    /* When no trim takes them, a new scan is paid for by the length of the list that it replaces. */
    if (s->groups->acknowledged.count > ALWAYS_LISTED + s->length / 4) {
        needs_scan_again(s->groups);
    } else {
        id_queue_push(&s->groups->acknowledged, (id_queue_item){.id = id});
    }
}

void needs_forget_group(stream_group *g) {
    enum { FEW = 256 };
    stream_groups *groups = g->stream->groups;
    if (!g->overtaken) id_heap_remove(&groups->by_need, &g->needed_from);
    id_heap_remove(&groups->by_position, &g->position);
    if (g->pending_count > FEW || queue_waiting_count(g)) {
        needs_scan_again(groups);
        return;
    }
    pending_cursor at = pending_seek(g, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry entry; pending_next(&at, &entry);) needs_acknowledged(g->stream, entry.id);
}

void needs_ids_reopened(stream *s, stream_id id) {
    needs_scan_again(s->groups);
    needs_payload_gone(s->groups, s->last_id);
    for (size_t i = 0; i < stream_group_count(s); i++) {
        stream_group *g = stream_group_unordered(s, i);
        needs_note(g, STREAM_ID_MIN);
        g->oldest_with_payload_bound = INT64_MIN;
        pending_cursor at = pending_seek(g, id, NULL, PENDING_ANY_TIME);
        for (pending_entry entry; pending_next(&at, &entry);) leaf_set_payload_gone(at.leaf, at.index - 1, false);
    }
}

/* Each round pays for a read of that group since the last call. */
stream_id needs_read_by_all(stream *s) {
    id_heap *positions = &s->groups->by_position;
    for (;;) {
        stream_group *g = container_of(positions->nodes[0], stream_group, position);
        if (stream_id_equal(g->position.key, g->last_delivered)) return g->last_delivered;
        id_heap_set(positions, &g->position, g->last_delivered);
    }
}

/* A group that has the entry pending or waiting, or NULL. */
static stream_group *holder_of(const stream *s, stream_id id) {
    for (size_t i = 0; i < stream_group_count(s); i++) {
        pending_entry entry;
        stream_group *g = stream_group_unordered(s, i);
        if (pending_find(g, id, &entry) || queue_is_waiting(g, id)) return g;
    }
    return NULL;
}

bool stream_is_needed(stream *s, stream_id id) {
    return stream_group_count(s) && (stream_id_less(needs_read_by_all(s), id) || holder_of(s, id));
}

bool stream_has_unfinished(stream *s) {
    if (!stream_group_count(s) || !s->length) return false;
    if (stream_id_less(needs_read_by_all(s), stream_top_id(s))) return true;
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_unordered(s, i);
        if (queue_waiting_count(g)) return true;
        if (g->pending_count && !stream_id_less(pending_last_id(g), stream_first_id(s))) return true;
    }
    return false;
}

static bool has_listed(const stream_groups *groups, stream_id through) {
    return groups->acknowledged.count && !stream_id_less(through, groups->acknowledged.items[0].id);
}

bool needs_may_have_unheld(const stream_groups *groups, stream_id through) {
    return has_listed(groups, through) || stream_id_less(groups->scanned_through, through);
}

enum { LEAST_LEAP = 64 };

/* The group's waiting IDs up to `id`, and its pending ones too if asked. */
static uint64_t held_through(stream_group *g, stream_id id, bool with_pending) {
    return queue_waiting_through(g, id) + (with_pending ? pending_count_through(g, id) : 0);
}

/* An entry, from the entry `id` on, up to which the group holds all. It is at least half as far as any such, short of
 * LEAST_LEAP. Ranks prove it, so long as each ID that is counted has its payload. */
static stream_id leap_over_held(stream_group *g, stream_id id) {
    const stream *s = g->stream;
    bool with_pending = !stream_id_less(id, s->groups->gone_through);
    uint64_t rank = stream_count_below(s, id), before = held_through(g, id, with_pending), block_rank;
    for (uint64_t leap = LEAST_LEAP; rank + leap < s->length; leap *= 2) {
        stream_id far = stream_id_at_rank(s, rank + leap, &block_rank);
        if (held_through(g, far, with_pending) - before != leap) break;
        id = far;
    }
    return id;
}

/* First the listed IDs, which may be listed twice, gone, or held by another group. Then the scan goes on. */
bool needs_take_unheld(stream *s, stream_id through, stream_id *id) {
    stream_groups *groups = s->groups;
    while (has_listed(groups, through)) {
        *id = id_queue_pop(&groups->acknowledged).id;
        bool is_repeated = has_listed(groups, *id);
        if (!groups->acknowledged.count) id_queue_free(&groups->acknowledged);
        if (!is_repeated && stream_contains(s, *id) && !holder_of(s, *id)) return true;
    }
    if (!stream_id_less(groups->scanned_through, through)) return false;
    stream_cursor at = stream_seek_after(s, groups->scanned_through);
    for (uint64_t held = 1; stream_step(&at, id) && !stream_id_less(through, *id); held++) {
        stream_group *g = holder_of(s, *id);
        if (!g) {
            groups->scanned_through = *id;
            return true;
        }
        if (held % LEAST_LEAP == 0) at = stream_seek_after(s, leap_over_held(g, *id));
    }
    groups->scanned_through = stream_id_lower(through, s->last_id);
    return false;
}
