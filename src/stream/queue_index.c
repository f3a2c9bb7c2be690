/* The part of queue.h that keeps waiting entries, and whose turn it is.
 *
 * A key's *line* is its waiting entries, by ID. The first has the turn if none of that key is pending. That depends on
 * who is there and never on how they came, so a replica, a rebuilt index and a requeued entry all arrive at the same
 * answer. A key with one entry in flight and none waiting, which is the usual case, is only in the two hash maps. */
#include "base/panic.h"
#include "stream/cursor.h"
#include "stream/needs.h"
#include "stream/pending.h"
#include "stream/queue.h"

typedef struct {
    stream_id id;
    uint64_t key;
    int64_t time; /* with the turn, from when it is ready; without, its due time if that was still to come, or 0 */
} waiter;

static int64_t now_of(const group_queue *q) { return q->group->stream->groups->now; }
static bool covers(const group_queue *q, stream_id id) {
    return likely(q->is_indexed) || !stream_id_less(q->indexed_through, id);
}

static tuple by_time(const waiter *w) { return (tuple){{(uint64_t)w->time, w->id.ms, w->id.seq}}; }
static tuple in_line(uint64_t key, stream_id id) { return (tuple){{key, id.ms, id.seq}}; }

static bool take_waiter(group_queue *q, stream_id id, waiter *w) {
    tuple t = tuple_of_id(id, 0, 0);
    if (!tuple_set_take(&q->waiting, &t, 2, &t)) return false;
    *w = (waiter){id, t.at[2], (int64_t)t.at[3]};
    return true;
}

static void list_waiter(group_queue *q, const waiter *w) {
    tuple_set_add(&q->waiting, &(tuple){{w->id.ms, w->id.seq, w->key, (uint64_t)w->time}});
}

/* Lists it, and files it by time. It counts as ready no earlier than `since`. */
static void file_waiter(group_queue *q, waiter w, bool has_turn, int64_t since) {
    w.time = has_turn ? max_i64(w.time, since) : w.time > now_of(q) ? w.time : 0;
    list_waiter(q, &w);
    tuple t = by_time(&w);
    if (has_turn) {
        if (tuple_set_add(&q->eligible, &t)) q->group->stream->is_stirred = true;
    } else if (w.time) {
        tuple_set_add(&q->behind, &t);
    }
}

/* Returns whether it had the turn. */
static bool unfile_waiter(group_queue *q, const waiter *w) {
    tuple t = by_time(w);
    if (tuple_set_remove(&q->eligible, &t)) return true;
    if (w->time) tuple_set_remove(&q->behind, &t);
    return false;
}

static stream_id first_in_line(const group_queue *q, uint64_t key) {
    tuple first;
    require(tuple_set_find(&q->lines, &(tuple){{key}}, 1, &first));
    return tuple_id(&first, 1);
}

static void set_turn(group_queue *q, stream_id id, bool has_turn) {
    waiter w;
    require(take_waiter(q, id, &w));
    tuple t = by_time(&w);
    if (!has_turn || w.time) tuple_set_remove(has_turn ? &q->behind : &q->eligible, &t);
    file_waiter(q, w, has_turn, now_of(q));
}

/* Whether a crowd has waiting entries and no pending one. */
static bool only_waits(uint64_t crowd) { return crowd > 0 && crowd < CROWD_PENDING; }

/* Returns the key's crowd as it was before. */
static uint64_t add_turn(group_queue *q, stream_id id, uint64_t key) {
    number_map_add(&q->turns, id.ms, id.seq, key);
    return number_map_add(&q->crowds, key, 0, CROWD_PENDING) - CROWD_PENDING;
}

static void index_pending(group_queue *q, stream_id id, uint64_t key) {
    if (key && only_waits(add_turn(q, id, key))) set_turn(q, first_in_line(q, key), false);
}

/* Returns whether the entry has the turn. */
static bool join_line(group_queue *q, stream_id id, uint64_t key) {
    uint64_t crowd = number_map_add(&q->crowds, key, 0, 1) - 1;
    stream_id first = only_waits(crowd) ? first_in_line(q, key) : STREAM_ID_MIN;
    bool overtakes = stream_id_less(id, first);
    if (overtakes) set_turn(q, first, false);
    tuple member = in_line(key, id);
    tuple_set_add(&q->lines, &member);
    return !crowd || overtakes;
}

/* Returns the key's crowd without it. The turn is not passed on. */
static uint64_t leave_line(group_queue *q, const waiter *w) {
    q->indexed_waiting--;
    if (!w->key) return 0;
    tuple member = in_line(w->key, w->id);
    tuple_set_remove(&q->lines, &member);
    return number_map_add(&q->crowds, w->key, 0, UINT64_MAX);
}

static void pass_turn_on(group_queue *q, uint64_t key, uint64_t crowd) {
    if (unlikely(only_waits(crowd))) set_turn(q, first_in_line(q, key), true);
}

static void index_waiting(group_queue *q, stream_id id, job_marks marks, int64_t since) {
    file_waiter(q, (waiter){id, marks.key, marks.due}, !marks.key || join_line(q, id, marks.key), since);
    q->indexed_waiting++;
}

/* The one place where the queue looks a payload up. False after a miss. */
static bool find_marks(const group_queue *q, stream_id id, job_marks *marks) {
    *marks = (job_marks){0};
    if (!q->terms.due_field.len && !q->terms.order_field.len) return true;
    stream_cursor at = stream_seek(q->group->stream, id);
    stream_entry entry;
    if (stream_lookup(&at, id, &entry)) {
        *marks = job_marks_of(&q->terms, &entry);
        return entry.fields.count > 0;
    }
    tuple orphan = tuple_of_id(id, 0, 0);
    if (tuple_set_find(&q->orphans, &orphan, 2, &orphan)) marks->key = orphan.at[2];
    return true;
}

void queue_drop_index(group_queue *q) {
    tuple_set_clear(&q->eligible);
    tuple_set_clear(&q->behind);
    tuple_set_clear(&q->lines);
    number_map_clear(&q->turns);
    number_map_clear(&q->crowds);
    q->indexed_waiting = 0;
    q->is_indexed = false;
    q->indexed_through = STREAM_ID_MIN;
}

/* For an entry that is joining. Without its payload the index would be wrong, so it is dropped. */
static bool marks_to_index(group_queue *q, stream_id id, job_marks *marks) {
    if (!covers(q, id)) return false;
    if (find_marks(q, id, marks)) return true;
    queue_drop_index(q);
    return false;
}

/* When an entry became ready by its key is not state, so those that a rebuild finds ready go by due time and ID. */
bool queue_index_some(group_queue *q, size_t *budget) {
    stream_id from = q->indexed_through, waiting;
    if (likely(q->is_indexed) || !stream_id_increment(&from)) return q->is_indexed = true;
    pending_cursor walk = pending_seek(q->group, from, NULL, PENDING_ANY_TIME);
    pending_entry pending;
    bool has_pending = q->terms.order_field.len && pending_next(&walk, &pending);
    bool has_waiting = queue_first_waiting(q->group, from, &waiting);
    for (; has_pending || has_waiting; --*budget) {
        bool is_pending = has_pending && (!has_waiting || stream_id_less(pending.id, waiting));
        job_marks marks;
        if (!*budget || !find_marks(q, is_pending ? pending.id : waiting, &marks)) return false;
        if (is_pending) {
            index_pending(q, pending.id, marks.key);
            q->indexed_through = pending.id;
            has_pending = pending_next(&walk, &pending);
        } else {
            waiter unfiled;
            take_waiter(q, waiting, &unfiled);
            index_waiting(q, waiting, marks, 0);
            q->indexed_through = waiting;
            has_waiting = queue_next_waiting(q->group, &waiting);
        }
    }
    return q->is_indexed = true;
}

uint64_t queue_waiting_through(const stream_group *g, stream_id id) {
    if (!g->queue || !stream_id_increment(&id)) return queue_waiting_count(g);
    tuple above = tuple_of_id(id, 0, 0);
    return tuple_set_count_below(&g->queue->waiting, &above);
}

bool queue_first_waiting(const stream_group *g, stream_id from, stream_id *id) {
    tuple t = tuple_of_id(from, 0, 0);
    if (!g->queue || !tuple_set_find(&g->queue->waiting, &t, 0, &t)) return false;
    *id = tuple_id(&t, 0);
    return true;
}

static bool is_free_to_go(const group_queue *q, job_marks marks, int64_t now) {
    return marks.due <= now && !(q && marks.key && number_map_get(&q->crowds, marks.key, 0));
}

bool queue_would_admit(const group_queue *q, const job_terms *terms, const stream_entry *entry, int64_t now) {
    return is_free_to_go(q, job_marks_of(terms, entry), now);
}

job_marks queue_foresee(const group_queue *q, const stream_entry *entry) {
    job_marks marks = job_marks_of(&q->terms, entry);
    if (!marks.key) return marks;
    number_map_prefetch(&q->crowds, marks.key, 0);
    number_map_prefetch(&q->turns, entry->id.ms, entry->id.seq);
    return marks;
}

void queue_foresee_finish(const group_queue *q, const stream_id *ids, size_t count) {
    enum { MOST = 256 };
    count = q->turns.count ? min_size(count, MOST) : 0;
    for (size_t i = 0; i < count; i++)
        number_map_prefetch(&q->crowds, number_map_get(&q->turns, ids[i].ms, ids[i].seq), 0);
}

bool queue_admit(group_queue *q, stream_id id, job_marks marks) {
    require(q->is_indexed);
    q->admitted_key = marks.key;
    if (is_free_to_go(q, marks, now_of(q))) return true;
    needs_note(q->group, id);
    index_waiting(q, id, marks, now_of(q));
    return false;
}

bool queue_admit_ready(group_queue *q, int64_t now, stream_id *id) {
    tuple first;
    waiter w;
    if (!tuple_set_take_first(&q->eligible, (uint64_t)now, &first)) return false;
    *id = tuple_id(&first, 1);
    require(take_waiter(q, *id, &w));
    leave_line(q, &w);
    q->admitted_key = w.key;
    return true;
}

void queue_deliver_admitted(group_queue *q, stream_id id, stream_consumer *owner, int64_t time) {
    uint64_t key = q->admitted_key;
    if (!owner) {
        if (key) pass_turn_on(q, key, number_map_get(&q->crowds, key, 0));
        needs_acknowledged(q->group->stream, id);
        return;
    }
    q->is_admitting = true;
    pending_put(q->group, id, owner, time, 1);
    q->is_admitting = false;
    if (key) add_turn(q, id, key);
}

void queue_hold(group_queue *q, stream_id id) {
    stream_group *g = q->group;
    if (!stream_contains(g->stream, id) || queue_is_waiting(g, id)) return;
    pending_remove(g, id);
    needs_note(g, id);
    job_marks marks;
    if (marks_to_index(q, id, &marks)) {
        index_waiting(q, id, marks, now_of(q));
    } else {
        list_waiter(q, &(waiter){.id = id});
    }
}

bool queue_cancel(group_queue *q, stream_id id) {
    waiter w;
    if (!take_waiter(q, id, &w)) return false;
    if (covers(q, id)) {
        uint64_t crowd = leave_line(q, &w);
        if (unfile_waiter(q, &w)) pass_turn_on(q, w.key, crowd);
    }
    needs_acknowledged(q->group->stream, id);
    return true;
}

void queue_note_pending(group_queue *q, stream_id id) {
    if (q->is_admitting) return;
    waiter w;
    bool waited = take_waiter(q, id, &w);
    if (!covers(q, id)) return;
    if (!waited) {
        job_marks marks;
        if (q->terms.order_field.len && marks_to_index(q, id, &marks)) index_pending(q, id, marks.key);
        return;
    }
    leave_line(q, &w);
    if (!unfile_waiter(q, &w)) {
        index_pending(q, id, w.key);
    } else if (w.key) {
        add_turn(q, id, w.key); /* it keeps the turn that it had */
    }
}

void queue_note_finished(group_queue *q, stream_id id) {
    if (q->is_capped) q->group->stream->is_stirred = true;
    if (unlikely(q->rests.count)) queue_note_rest_over(q, id);
    if (unlikely(q->orphans.count)) {
        tuple orphan = tuple_of_id(id, 0, 0);
        tuple_set_take(&q->orphans, &orphan, 2, &orphan);
    }
    uint64_t key = number_map_take(&q->turns, id.ms, id.seq);
    if (key) pass_turn_on(q, key, number_map_add(&q->crowds, key, 0, -CROWD_PENDING));
}

static bool keep_orphan(group_queue *q, stream_id id, uint64_t key) {
    tuple t = tuple_of_id(id, 0, 0);
    if (!key || tuple_set_find(&q->orphans, &t, 2, &t)) return false;
    tuple_set_add(&q->orphans, &(tuple){{id.ms, id.seq, key}});
    return true;
}

void queue_note_orphan(group_queue *q, stream_id id) {
    if (!q->terms.order_field.len) return;
    job_marks marks = {.key = number_map_get(&q->turns, id.ms, id.seq)};
    if (!covers(q, id)) find_marks(q, id, &marks);
    keep_orphan(q, id, marks.key);
}

void queue_restore_orphan(group_queue *q, stream_id id, uint64_t key) {
    pending_entry entry;
    if (!q->terms.order_field.len || !pending_find(q->group, id, &entry) || stream_contains(q->group->stream, id))
        return;
    if (keep_orphan(q, id, key) && covers(q, id)) index_pending(q, id, key);
}

void queues_note_deletion(stream *s, stream_id id) {
    for (group_queue *q = NULL; (q = queue_after(s, q));) {
        pending_entry entry;
        if (!queue_cancel(q, id) && pending_find(q->group, id, &entry)) queue_note_orphan(q, id);
    }
}
