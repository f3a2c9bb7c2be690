#include "cmd/streams/stream_deliver.h"

#include "base/panic.h"
#include "broker/effect.h"
#include "cmd/streams/stream_reply.h"
#include "stream/fetch.h"

enum { READY_BATCH = 16 };

stream_id_printer delivery_printer;

static bool is_claim(const delivery *d) { return d->reader->claim_idle != NO_CLAIM; }

ALWAYS_INLINE void reply_first_delivery(const delivery *d, const stream_entry *entry, bool as_claim) {
    reply_stream_entry_with(d->reply, &delivery_printer, entry, as_claim ? 2 : 0);
    if (as_claim) reply_encoded(d->reply, SLICE(":0\r\n:0\r\n"));
}

static void redeliver(delivery *d, stream_cursor *at, const pending_entry *was) {
    stream_entry entry;
    pending_entry is;
    /* A request that names its stream twice has made two plans. */
    if (!pending_find(d->group, was->id, &is) || is.deliveries != was->deliveries ||
        !stream_lookup(at, was->id, &entry))
        return;
    reply_stream_entry_with(d->reply, &delivery_printer, &entry, is_claim(d) ? 2 : 0);
    if (is_claim(d)) {
        reply_int(d->reply, stream_ms_since(d->ref->now, pending_shown_time(was)));
        reply_int(d->reply, was->deliveries);
    } else {
        stream_stats.redelivered++;
    }
    ensure_consumer(d, false);
    is = (pending_entry){was->id, d->consumer, d->ref->now, deliveries_plus_one(was->deliveries)};
    pending_put(d->group, is.id, is.owner, is.time, is.deliveries);
    effect_pending(d->ref, d->group, is, true);
    d->consumer->active_time = d->ref->now;
    d->served++;
}

static void serve_again(delivery *d, const read_plan *plan) {
    stream_cursor at = stream_start(d->ref->stream);
    for (size_t i = 0; i < plan->again.count; i++) redeliver(d, &at, &plan->again.items[i]);
    if (!d->served) return;
    effect_flush(d->ref);
    stream_changed(d->ref, d->group, 0, NULL, d->served);
}

/* Without acknowledgements a key's turn passes on during the read, to an entry that nobody has announced. */
static bool has_next_payload(const stream_group *g, int64_t now) {
    timed_id next = {0};
    return !fetch_may_be_needed() || !queue_next_eligible(g->queue, &next) || next.time > now ||
           fetch_need_entry(g->stream, next.id);
}

/* Delivers up to `most` ready entries, and leaves their IDs for the reply. Returns how many. */
static size_t take_ready(delivery *d, size_t most, bool no_ack, stream_id *ids) {
    const stream_ref *ref = d->ref;
    group_queue *q = d->group->queue;
    size_t count = 0;
    for (stream_id id; count < most && has_next_payload(d->group, ref->now) && queue_admit_ready(q, ref->now, &id);) {
        ids[count++] = id;
        ensure_consumer(d, no_ack);
        queue_deliver_admitted(q, id, no_ack ? NULL : d->consumer, ref->now);
        if (no_ack) {
            effect_acked(ref, d->group, id);
        } else {
            effect_pending(ref, d->group, (pending_entry){id, d->consumer, ref->now, 1}, true);
            d->consumer->active_time = ref->now;
        }
    }
    return count;
}

/* Ready entries lie all over the stream. */
static void serve_ready(delivery *d, size_t room, bool no_ack) {
    const stream_ref *ref = d->ref;
    size_t count = 0;
    for (size_t taken = READY_BATCH; taken == READY_BATCH; count += taken) {
        stream_id ids[READY_BATCH];
        stream_cursor places[READY_BATCH];
        taken = take_ready(d, min_size(room - count, READY_BATCH), no_ack, ids);
        stream_seek_each(ref->stream, ids, taken, places);
        for (size_t i = 0; i < taken; i++) {
            stream_entry entry;
            require(stream_lookup(&places[i], ids[i], &entry));
            stream_note_use(&places[i]);
            reply_first_delivery(d, &entry, is_claim(d));
        }
    }
    if (!count) return;
    d->served += count;
    effect_flush(ref);
    stream_changed(ref, d->group, 0, NULL, count);
}

static void serve_admitted(delivery *d, const read_plan *plan) {
    if (!plan->admitted.count) return;
    stream_cursor at = stream_seek(d->ref->stream, plan->admitted.items[0]);
    for (size_t i = 0; i < plan->admitted.count; i++) {
        stream_entry entry;
        require(stream_lookup(&at, plan->admitted.items[i], &entry));
        reply_first_delivery(d, &entry, is_claim(d));
    }
    d->served += plan->admitted.count;
}

static void serve_new(delivery *d, size_t room, bool no_ack) {
    const stream_ref *ref = d->ref;
    stream_id start = d->group->last_delivered;
    if (!room || !stream_id_increment(&start) || stream_id_less(ref->stream->last_id, start)) return;
    stream_cursor at = stream_seek(ref->stream, start);
    stream_entry entry;
    if (!stream_next(&at, &entry)) return;

    ensure_consumer(d, no_ack);
    bool as_claim = is_claim(d);
    stream_id first = entry.id, last;
    size_t count = 0;
    do {
        last = entry.id;
        reply_first_delivery(d, &entry, as_claim);
        if (no_ack) continue;
        pending_put(d->group, last, d->consumer, ref->now, 1);
        effect_pending(ref, d->group, (pending_entry){last, d->consumer, ref->now, 1}, true);
    } while (++count < room && stream_next(&at, &entry));

    d->served += count;
    stream_group_note_read(d->group, first, last, count);
    if (no_ack) {
        effect_group_position(ref, d->group);
    } else {
        d->consumer->active_time = ref->now;
        effect_flush(ref);
    }
    stream_changed(ref, d->group, 0, NULL, count);
}

static size_t room_for_first(const delivery *d, size_t kept, bool no_ack) {
    return min_size(d->most - d->served - kept, read_room_under_cap(d->group, d->rule, no_ack));
}

/* Returns the room that is left for new entries. */
static size_t serve_plan(delivery *d, const read_plan *plan) {
    serve_again(d, plan);
    if (plan->takes_ready) serve_ready(d, room_for_first(d, plan->admitted.count, plan->no_ack), plan->no_ack);
    serve_admitted(d, plan);
    return plan->takes_new ? room_for_first(d, 0, plan->no_ack) : 0;
}

static NOINLINE void serve_idle(delivery *d, bool no_ack) {
    size_t budget = SIZE_MAX / 2; /* there is no limit on deliveries, so nothing to spend it on */
    read_plan plan = {d->ref, d->group, d->reader->name, d->most, d->reader->claim_idle, .no_ack = no_ack};
    read_plan_redeliveries(&plan, &budget);
    serve_again(d, &plan);
}

void deliver_next(delivery *d, bool no_ack) {
    const read_plan *plan = d->reader->plan;
    if (!plan && stream_idle_to_take(d->rule, d->reader->claim_idle, no_ack) != NO_CLAIM) serve_idle(d, no_ack);
    serve_new(d, unlikely(plan) ? serve_plan(d, plan) : d->most - d->served, no_ack);
    if (compat_at_least(COMPAT_7_2)) ensure_consumer(d, true);
    if (!d->consumer) return;
    d->consumer->polled_time = d->ref->now;
    if (d->served) d->consumer->seen_time = d->ref->now;
}
