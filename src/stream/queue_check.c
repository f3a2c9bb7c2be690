#include "base/panic.h"
#include "stream/check.h"
#include "stream/cursor.h"
#include "stream/pending.h"

static bool has(const tuple_set *set, tuple t) { return tuple_set_find(set, &t, TUPLE_COLUMNS, &t); }

static bool is_pending(const group_queue *q, stream_id id) {
    pending_entry entry;
    return pending_find(q->group, id, &entry);
}

static bool is_indexed(const group_queue *q, stream_id id) {
    return q->is_indexed || !stream_id_less(q->indexed_through, id);
}

static bool look_up(const group_queue *q, stream_id id, job_marks *marks) {
    stream_cursor at = stream_start(q->group->stream);
    stream_entry entry;
    if (!stream_lookup(&at, id, &entry)) return false;
    *marks = job_marks_of(&q->terms, &entry);
    return true;
}

/* Returns how many of them are in a line. */
static uint64_t check_waiting(const group_queue *q) {
    const stream_group *g = q->group;
    uint64_t indexed = 0, in_lines = 0, eligible = 0, behind = 0;
    for (tuple t = {0}; tuple_next_by_id(&q->waiting, &t);) {
        stream_id id = tuple_id(&t, 0);
        job_marks marks;
        require(look_up(q, id, &marks) && !is_pending(q, id) && !stream_id_less(g->last_delivered, id));
        require(!g->overtaken && !stream_id_less(id, g->needed_from.key));
        if (!is_indexed(q, id)) continue;
        tuple first, by_time = {{t.at[3], id.ms, id.seq}};
        require(t.at[2] == marks.key && (!marks.key || has(&q->lines, (tuple){{marks.key, 1, id.ms, id.seq}})));
        bool has_turn = !marks.key || (tuple_set_find(&q->lines, &(tuple){{marks.key}}, 1, &first) &&
                                       stream_id_equal(tuple_id(&first, 2), id));
        require(has_turn ? has(&q->eligible, by_time) && (int64_t)t.at[3] >= marks.due
                         : !t.at[3] || has(&q->behind, by_time));
        indexed++;
        in_lines += marks.key != 0;
        eligible += has_turn;
        behind += !has_turn && t.at[3];
    }
    require(indexed == q->indexed_waiting && eligible == q->eligible.count && behind == q->behind.count);
    return in_lines;
}

static void check_turns(const group_queue *q) {
    for (tuple t = {0}; tuple_next_by_id(&q->turns, &t);) {
        require(is_pending(q, tuple_id(&t, 0)) && is_indexed(q, tuple_id(&t, 0)));
        require(has(&q->lines, (tuple){{t.at[2], 0, t.at[0], t.at[1]}}));
    }
    for (tuple t = {0}; tuple_next_by_id(&q->orphans, &t);)
        require(is_pending(q, tuple_id(&t, 0)) && (!is_indexed(q, tuple_id(&t, 0)) || has(&q->turns, t)));
}

void queue_check(const group_queue *q) {
    require(q->group->queue == q && q->group->stream->has_queues && chain_is_linked(&q->in_stream));
    require(check_waiting(q) + q->turns.count == q->lines.count);
    check_turns(q);
    require(q->rests.count == q->rests_by_end.count);
    for (tuple t = {0}; tuple_next_by_id(&q->rests, &t);)
        require(is_pending(q, tuple_id(&t, 0)) && has(&q->rests_by_end, (tuple){{t.at[2], t.at[0], t.at[1]}}));
}
