#include "stream/needs.h"

#include "stream/cursor.h"
#include "stream/pending.h"
#include "stream/trim.h"

void needs_reach_back(stream_group *g, stream_id id) {
    g->needed_from = id;
    g->stream->groups->needed_from = stream_id_lower(g->stream->groups->needed_from, id);
}

void needs_end_overtaking(stream_group *g) {
    stream_groups *groups = g->stream->groups;
    g->losses = stream_group_get_losses(g);
    g->overtaken = false;
    groups->overtaken_count--;
    needs_reach_back(g, g->last_delivered);
}

void needs_sweep_again(stream_groups *groups) {
    groups->swept_through = STREAM_ID_MIN;
    queue_free(&groups->acknowledged);
}

void needs_list_acknowledged(stream *s, stream_id id) {
    enum { ALWAYS_LISTED = 64 };
    /* When no trim takes them, a new sweep is paid for by the length of the list that it replaces. */
    if (s->groups->acknowledged.count > ALWAYS_LISTED + s->length / 4) {
        needs_sweep_again(s->groups);
    } else {
        queue_push(&s->groups->acknowledged, (queue_item){.id = id});
    }
}

void needs_ids_reopened(stream *s, stream_id id) {
    needs_sweep_again(s->groups);
    needs_payload_gone(s->groups, s->last_id);
    for (size_t i = 0; i < stream_group_count(s); i++) {
        stream_group *g = stream_group_at(s, i);
        needs_note(g, STREAM_ID_MIN);
        g->oldest_with_payload_bound = INT64_MIN;
        pending_cursor at = pending_seek(g, id, NULL, PENDING_ANY_TIME);
        for (pending_entry entry; pending_next(&at, &entry);) chunk_set_payload_gone(at.chunk, at.index - 1, false);
    }
}

stream_id needs_read_by_all(stream *s) {
    stream_groups *groups = s->groups;
    if (groups->slowest && stream_id_equal(groups->slowest->last_delivered, groups->slowest_at))
        return groups->slowest_at;
    groups->slowest_at = STREAM_ID_MAX;
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_at(s, i);
        if (stream_id_less(groups->slowest_at, g->last_delivered)) continue;
        groups->slowest = g;
        groups->slowest_at = g->last_delivered;
    }
    return groups->slowest_at;
}

static bool is_held(const stream *s, stream_id id) {
    for (size_t i = 0; i < stream_group_count(s); i++) {
        pending_entry entry;
        if (pending_find(stream_group_at(s, i), id, &entry)) return true;
    }
    return false;
}

bool stream_is_needed(stream *s, stream_id id) {
    return stream_group_count(s) && (stream_id_less(needs_read_by_all(s), id) || is_held(s, id));
}

static bool has_listed(const stream_groups *groups, stream_id through) {
    return groups->acknowledged.count && !stream_id_less(through, groups->acknowledged.items[0].id);
}

bool needs_may_have_unheld(const stream_groups *groups, stream_id through) {
    return has_listed(groups, through) || stream_id_less(groups->swept_through, through);
}

bool needs_take_unheld(stream *s, stream_id through, stream_id *id) {
    stream_groups *groups = s->groups;
    while (has_listed(groups, through)) {
        *id = queue_pop(&groups->acknowledged).id;
        bool is_repeated = has_listed(groups, *id);
        if (!is_repeated && stream_contains(s, *id) && !is_held(s, *id)) return true;
    }
    if (!stream_id_less(groups->swept_through, through)) return false;
    stream_cursor at = stream_seek_after(s, groups->swept_through);
    for (stream_entry entry; stream_next(&at, &entry) && !stream_id_less(through, entry.id);) {
        if (is_held(s, entry.id)) continue;
        *id = groups->swept_through = entry.id;
        return true;
    }
    groups->swept_through = stream_id_lower(through, s->last_id);
    return false;
}
