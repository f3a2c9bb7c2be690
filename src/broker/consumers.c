#include "broker/consumers.h"

#include "broker/effect.h"
#include "broker/lease.h"
#include "exec/exec.h"

stream_consumer *consumer_make(const stream_ref *ref, stream_group *g, slice name, bool alone) {
    stream_consumer *consumer = stream_consumer_create(g, name, ref->now);
    if (alone) effect_consumer_created(ref, g, consumer);
    stream_changed(ref, g, 0, consumer_made_event(), 1);
    return consumer;
}

/* A script reads for the connection that runs it. */
void consumer_note_connection(const stream_ref *ref, stream_group *g, const stream_consumer *consumer,
                              const stream_rule *rule) {
    const call *running = rule->redeliver_on_close ? exec_current() : NULL;
    if (running && running->client->transport) lease_take(ref, g, consumer, running->client, rule->redeliver_on_close);
}

size_t consumer_release(const stream_ref *ref, stream_group *g, const stream_consumer *consumer, size_t most) {
    pending_cursor walk = pending_seek(g, STREAM_ID_MIN, consumer, PENDING_ANY_TIME);
    size_t count = 0;
    for (pending_entry p; count < most && pending_next(&walk, &p); count++) {
        pending_update(&walk, NULL, 0, p.deliveries);
        effect_pending(ref, g, (pending_entry){.id = p.id, .deliveries = p.deliveries}, false);
    }
    effect_flush(ref);
    if (count) stream_changed(ref, g, SIGNAL_WAKE, NULL, count);
    return count;
}

void consumer_remove(const stream_ref *ref, stream_group *g, stream_consumer *consumer, unsigned signals) {
    effect_consumer_deleted(ref, g, consumer->member.name);
    lease_forget(g, consumer);
    stream_consumer_delete(g, consumer);
    stream_changed(ref, g, signals, "xgroup-delconsumer", 1);
}
