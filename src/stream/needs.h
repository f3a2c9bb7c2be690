/* What a stream's groups still need of it, remembered so that trimming costs the same however many groups and however
 * much backlog there are. The engine's own. */
#pragma once

#include "stream/group.h"
#include "stream/id_queue.h"
#include "stream/queue.h"

typedef struct stream_groups {
    roster members;

    /* A group is *overtaken* once a trim has passed all that it has read or holds. It then loses every entry that is
     * trimmed, so its loss is the growth of `trimmed`. The other groups are in `by_need`. */
    uint64_t trimmed;
    id_heap by_need;

    /* Pending IDs above this, and not below the first entry, all have their payload. */
    stream_id gone_through;

    /* Every group, under a position that it has reached. Reads leave it alone, and needs_read_by_all catches up. */
    id_heap by_position;

    /* Every entry up to `scanned_through` is pending or waiting in some group, or is listed in `acknowledged`. */
    stream_id scanned_through;
    id_queue acknowledged;

    /* For queue.h. */
    chain queues;
    int64_t now;
} stream_groups;

/* In group.c, for stream.c. */
void stream_groups_free(stream *s);
size_t stream_groups_memory(const stream *s);

void needs_end_overtaking(stream_group *g);
void needs_reach_back(stream_group *g, stream_id id);
/* Call before `g` is destroyed. */
void needs_forget_group(stream_group *g);

/* Call before `g` moves, and before it gains a pending entry: from now on it may need `id` and what follows. */
static inline void needs_note(stream_group *g, stream_id id) {
    if (unlikely(g->overtaken)) needs_end_overtaking(g);
    if (unlikely(stream_id_less(id, g->needed_from.key))) needs_reach_back(g, id);
}

static inline void needs_payload_gone(stream_groups *groups, stream_id id) {
    if (stream_id_less(groups->gone_through, id)) groups->gone_through = id;
}

/* A group no longer holds `id`; or it has let go of more than can be listed. */
void needs_list_acknowledged(stream *s, stream_id id);
static inline void needs_acknowledged(stream *s, stream_id id) {
    if (unlikely(!stream_id_less(s->groups->scanned_through, id))) needs_list_acknowledged(s, id);
}
void needs_scan_again(stream_groups *groups);

/* Call before the last ID is lowered to `id`: the IDs above it may get new payloads. */
void needs_ids_reopened(stream *s, stream_id id);

/* The highest ID that every group has read. */
stream_id needs_read_by_all(stream *s);

/* The next entry, up to `through`, that no group holds; `through` is at most needs_read_by_all. It is forgotten, so the
 * caller deletes it or lists it again. */
bool needs_take_unheld(stream *s, stream_id through, stream_id *id);
/* False if that would certainly find nothing. O(1). */
bool needs_may_have_unheld(const stream_groups *groups, stream_id through);
