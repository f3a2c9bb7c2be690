/* How far behind a group is, for XINFO QUEUES and the metrics. */
#pragma once

#include "broker/ref.h"

/* The lowest ID that a read could get for the first time now, or STREAM_ID_MAX. Where many unread entries would be
 * passed over, the first that is not looked at stands in. */
stream_id group_oldest_available(const stream_ref *ref, stream_group *g);

/* Given that ID, the lowest that is pending or available. */
static inline stream_id group_oldest_unfinished(stream_group *g, stream_id available) {
    return g->pending_count ? stream_id_lower(pending_first_id(g), available) : available;
}

/* In ms, going by the ID. */
static inline int64_t entry_age(stream_id id, int64_t now) { return id.ms < (uint64_t)now ? now - (int64_t)id.ms : 0; }
