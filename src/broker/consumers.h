/* Making and removing consumers, with the effects. */
#pragma once

#include "broker/change.h"
#include "config/compat.h"

/* The event for a consumer that a read or a claim has made. */
static inline const char *consumer_made_event(void) {
    return compat_at_least(COMPAT_6_2) ? "xgroup-createconsumer" : NULL;
}

/* For a read. `alone` says that no pending entry will tell a replica of the consumer. */
stream_consumer *consumer_make(const stream_ref *ref, stream_group *g, slice name, bool alone);

/* The running command has read as that consumer. */
void consumer_note_connection(const stream_ref *ref, stream_group *g, const stream_consumer *consumer,
                              const stream_rule *rule);

/* Releases up to `most` of its pending entries, and returns how many. */
size_t consumer_release(const stream_ref *ref, stream_group *g, const stream_consumer *consumer, size_t most);
/* Drops those that it still has. */
void consumer_remove(const stream_ref *ref, stream_group *g, stream_consumer *consumer, unsigned signals);
