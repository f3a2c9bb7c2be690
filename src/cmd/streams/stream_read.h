/* The arguments of XREAD and XREADGROUP, and the wait of a read that found nothing. */
#pragma once

#include "broker/read_plan.h"
#include "cmd/streams/stream_args.h"

typedef enum {
    READ_AFTER_ID, /* for a group, that is the consumer's history */
    READ_NEW,      /* > */
    READ_FUTURE,   /* $ */
    READ_LAST      /* + */
} read_position;

typedef struct {
    stream_ref ref;
    stream_group *group;
    read_position position;
    stream_id after; /* with READ_AFTER_ID and READ_FUTURE */
    read_plan *plan; /* with READ_NEW, if the group needs one */
} read_source;

typedef struct {
    bool in_group, no_ack, may_wait;
    slice group, consumer;
    size_t count; /* for each stream; SIZE_MAX for all */
    int64_t deadline, claim_idle;
    read_source *sources; /* scratch */
    size_t source_count;
    const slice *waking_key; /* a woken read answers for that stream alone */
} read_request;

/* Checks everything and finds the streams and groups. */
bool stream_read_parse(call *c, bool in_group, read_request *read);

/* Does what could make a group read long, makes its plans, and gets any read's payloads from the disk. Returns false if
 * its client now waits for the next slice or for the disk, or has got an error. */
bool stream_read_prepare(call *c, const read_request *read);

/* Blocks, or if the read may not, replies with a null. A group's readers wait in queues that have the group's name,
 * labelled with their consumers' names. */
void stream_read_wait(call *c, const read_request *read);

void stream_read_visit_keys(const slice *argv, size_t argc, unsigned access, key_visitor *visitor);
