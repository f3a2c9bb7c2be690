/* Handing entries to a consumer: the replies of a `>` read, and their record. */
#pragma once

#include "broker/consumers.h"
#include "broker/read_plan.h"

/* The consumer that a read is for. */
typedef struct {
    stream_group *group;
    slice name;
    int64_t claim_idle;    /* its CLAIM, or negative */
    const read_plan *plan; /* NULL if its group needs none */
} stream_reader;

/* One stream's part of a group read. */
typedef struct {
    reply *reply;
    const stream_ref *ref;
    const stream_reader *reader;
    stream_group *group;
    const stream_rule *rule;
    stream_consumer *consumer; /* NULL until it exists */
    size_t served, most, dead_lettered;
} delivery;

/* Consecutive reads see much the same IDs. */
extern stream_id_printer delivery_printer;

/* `alone` as for consumer_make. */
static inline void ensure_consumer(delivery *d, bool alone) {
    if (unlikely(!d->consumer)) d->consumer = consumer_make(d->ref, d->group, d->reader->name, alone);
}

/* Redeliveries, then waiting entries that are ready, then new ones. */
void deliver_next(delivery *d, bool no_ack);
