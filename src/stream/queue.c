/* The part of queue.h about a queue's life and its rests. Waiting entries and the index are in queue_index.c. */
#include "stream/queue.h"

#include "base/mem.h"
#include "stream/needs.h"
#include "stream/pending.h"

size_t queue_count;

void queues_set_time(stream *s, int64_t now) { s->groups->now = now; }

group_queue *queue_obtain(stream_group *g, int64_t now) {
    if (g->queue) return g->queue;
    g->queue = mem_dup(&(group_queue){.group = g, .is_indexed = true}, sizeof(group_queue));
    queue_count++;
    chain_append(&g->stream->groups->queues, &g->queue->in_stream);
    g->stream->has_queues = true;
    g->stream->groups->now = max_i64(g->stream->groups->now, now);
    return g->queue;
}

group_queue *queue_after(const stream *s, const group_queue *q) {
    if (!s->has_queues) return NULL;
    chain *link = chain_next(&s->groups->queues, q ? &q->in_stream : &s->groups->queues);
    return link ? container_of(link, group_queue, in_stream) : NULL;
}

void queue_unlink(group_queue *q) {
    stream *s = q->group->stream;
    chain_remove(&q->in_stream);
    s->has_queues = !chain_is_empty(&s->groups->queues);
}

static void store_name(slice *stored, slice name) {
    mem_free((void *)stored->ptr);
    *stored = (slice){name.len ? slice_dup(name) : NULL, name.len};
}

bool queue_set_terms(group_queue *q, job_terms terms) {
    bool keeps_order = slice_equal(q->terms.order_field, terms.order_field);
    if (likely(keeps_order && slice_equal(q->terms.due_field, terms.due_field))) return false;
    store_name(&q->terms.due_field, terms.due_field);
    store_name(&q->terms.order_field, terms.order_field);
    if (!keeps_order) tuple_set_clear(&q->orphans);
    queue_drop_index(q);
    return true;
}

void queue_free(group_queue *q) {
    if (q->leases) q->free_leases(q->leases);
    tuple_set *sets[] = {&q->waiting, &q->rests, &q->rests_by_end, &q->orphans, &q->eligible, &q->behind, &q->lines};
    for (size_t i = 0; i < countof(sets); i++) tuple_set_clear(sets[i]);
    number_map_clear(&q->turns);
    number_map_clear(&q->crowds);
    mem_free((void *)q->terms.due_field.ptr);
    mem_free((void *)q->terms.order_field.ptr);
    mem_free(q);
    queue_count--;
}

size_t queue_memory(const group_queue *q) {
    return mem_size_of(q) + q->waiting.bytes + q->rests.bytes + q->rests_by_end.bytes + q->orphans.bytes +
           q->eligible.bytes + q->behind.bytes + number_map_memory(&q->turns) + number_map_memory(&q->crowds) +
           q->lines.bytes;
}

void queue_copy(stream_group *to, const group_queue *from) {
    group_queue *q = queue_obtain(to, from->group->stream->groups->now);
    queue_set_terms(q, from->terms);
    for (tuple t = {0}; tuple_next_by_id(&from->orphans, &t);) queue_restore_orphan(q, tuple_id(&t, 0), t.at[2]);
    for (tuple t = {0}; tuple_next_by_id(&from->rests, &t);) queue_start_rest(q, tuple_id(&t, 0), (int64_t)t.at[2]);
    queue_drop_index(q);
    for (stream_id id = STREAM_ID_MIN; queue_next_waiting(from->group, &id);) queue_hold(q, id);
}

void queue_note_rest_over(group_queue *q, stream_id id) {
    tuple rest = tuple_of_id(id, 0, 0);
    if (tuple_set_take(&q->rests, &rest, 2, &rest))
        tuple_set_remove(&q->rests_by_end, &(tuple){{rest.at[2], id.ms, id.seq}});
}

void queue_start_rest(group_queue *q, stream_id id, int64_t until) {
    if (!pending_set_resting(q->group, id)) return;
    queue_note_rest_over(q, id);
    tuple_set_add(&q->rests, &(tuple){{id.ms, id.seq, (uint64_t)until}});
    if (tuple_set_add(&q->rests_by_end, &(tuple){{(uint64_t)until, id.ms, id.seq}}))
        q->group->stream->is_stirred = true;
}

int64_t queue_rest_end(const stream_group *g, stream_id id) {
    tuple rest = tuple_of_id(id, 0, 0);
    return g->queue && tuple_set_find(&g->queue->rests, &rest, 2, &rest) ? (int64_t)rest.at[2] : 0;
}

static bool step(const tuple_set *by_time, timed_id *at) {
    tuple t = {{(uint64_t)at->time, at->id.ms, at->id.seq, 1}};
    if (!tuple_set_find(by_time, &t, 0, &t)) return false;
    *at = (timed_id){(int64_t)t.at[0], tuple_id(&t, 1)};
    return true;
}

bool queue_next_eligible(const group_queue *q, timed_id *at) { return step(&q->eligible, at); }
bool queue_next_rest(const group_queue *q, timed_id *at) { return step(&q->rests_by_end, at); }

static uint64_t count_through(const tuple_set *by_time, int64_t time) {
    return tuple_set_count_below(by_time, &(tuple){{(uint64_t)time + 1}});
}

uint64_t queue_ready_count(const group_queue *q, int64_t now) { return count_through(&q->eligible, now); }

/* Also lowers `*next` to the first of their times. */
static uint64_t count_after(const tuple_set *by_time, int64_t time, int64_t *next) {
    timed_id first = {time, STREAM_ID_MAX};
    if (step(by_time, &first)) *next = min_i64(*next, first.time);
    return by_time->count - count_through(by_time, time);
}

queue_census queue_take_census(const stream_group *g, int64_t now) {
    const group_queue *q = g->queue;
    queue_census census = {.next_due = INT64_MAX};
    if (!q) return census;
    census.ready = q->eligible.count - count_after(&q->eligible, now, &census.next_due);
    census.behind_key = q->indexed_waiting - q->eligible.count - count_after(&q->behind, now, &census.next_due);
    census.delayed = q->waiting.count - census.ready - census.behind_key;
    census.resting = count_after(&q->rests_by_end, now, &census.next_due);
    return census;
}
