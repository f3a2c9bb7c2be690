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

/* This and the next count the crowds afresh. */
static void check_waiting(const group_queue *q, number_map *crowds) {
    const stream_group *g = q->group;
    uint64_t indexed = 0, in_lines = 0, eligible = 0, behind = 0;
    for (tuple t = {0}; tuple_next_by_id(&q->waiting, &t);) {
        stream_id id = tuple_id(&t, 0);
        job_marks marks;
        require(look_up(q, id, &marks) && !is_pending(q, id) && !stream_id_less(g->last_delivered, id));
        require(!g->overtaken && !stream_id_less(id, g->needed_from.key));
        if (!is_indexed(q, id)) continue;
        tuple first, by_time = {{t.at[3], id.ms, id.seq}};
        require(t.at[2] == marks.key && (!marks.key || has(&q->lines, (tuple){{marks.key, id.ms, id.seq}})));
        bool has_turn = !marks.key || (tuple_set_find(&q->lines, &(tuple){{marks.key}}, 1, &first) &&
                                       stream_id_equal(tuple_id(&first, 1), id) &&
                                       number_map_get(&q->crowds, marks.key, 0) < CROWD_PENDING);
        require(has_turn ? has(&q->eligible, by_time) && (int64_t)t.at[3] >= marks.due
                         : !t.at[3] || has(&q->behind, by_time));
        indexed++;
        in_lines += marks.key != 0;
        if (marks.key) number_map_add(crowds, marks.key, 0, 1);
        eligible += has_turn;
        behind += !has_turn && t.at[3];
    }
    require(indexed == q->indexed_waiting && eligible == q->eligible.count && behind == q->behind.count);
    require(in_lines == q->lines.count);
}

static void check_turns(const group_queue *q, number_map *crowds) {
    uint64_t turns = 0;
    pending_cursor walk = pending_seek(q->group, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry p; pending_next(&walk, &p) && is_indexed(q, p.id);) {
        job_marks marks = {0};
        tuple orphan = tuple_of_id(p.id, 0, 0);
        bool has_payload = look_up(q, p.id, &marks), is_orphan = tuple_set_find(&q->orphans, &orphan, 2, &orphan);
        uint64_t key = number_map_get(&q->turns, p.id.ms, p.id.seq);
        /* A replayed XSETID can give a pending ID a second payload. */
        require(is_orphan ? key == orphan.at[2] || has_payload : !key || key == marks.key);
        turns += key != 0;
        if (key) number_map_add(crowds, key, 0, CROWD_PENDING);
    }
    require(turns == q->turns.count);
    for (tuple t = {0}; tuple_next_by_id(&q->orphans, &t);) require(is_pending(q, tuple_id(&t, 0)));
}

static void check_crowds(const group_queue *q, const number_map *truth) {
    require(truth->count == q->crowds.count);
    for (size_t i = 0; i < truth->shard_count; i++) {
        for (uint32_t at = 0; at < truth->shards[i].capacity; at++) {
            number_slot slot = truth->shards[i].slots[at];
            require(!slot.value || number_map_get(&q->crowds, slot.first, 0) == slot.value);
        }
    }
}

void queue_check(const group_queue *q) {
    require(q->group->queue == q && q->group->stream->has_queues && chain_is_linked(&q->in_stream));
    number_map crowds = {0};
    check_waiting(q, &crowds);
    check_turns(q, &crowds);
    check_crowds(q, &crowds);
    number_map_clear(&crowds);
    require(q->rests.count == q->rests_by_end.count);
    for (tuple t = {0}; tuple_next_by_id(&q->rests, &t);)
        require(is_pending(q, tuple_id(&t, 0)) && has(&q->rests_by_end, (tuple){{t.at[2], t.at[0], t.at[1]}}));
}
