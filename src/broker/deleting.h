/* Finishing with single entries, with the effects. The caller ends with effect_flush and stream_changed. */
#pragma once

#include "broker/effect.h"

/* Drops a pending or a waiting entry, with no effect. False if it is neither. */
static inline bool group_finish(stream_group *g, stream_id id) {
    return pending_remove(g, id) || (unlikely(g->queue) && queue_cancel(g->queue, id));
}

/* XDEL. False if there is no such entry. */
static inline bool delete_entry(const stream_ref *ref, stream_id id) {
    /* A stock replica has a waiting entry as a pending one, which XDEL would leave. */
    for (const group_queue *q = NULL; unlikely(ref->stream->has_queues) && (q = queue_after(ref->stream, q));) {
        if (queue_is_waiting(q->group, id)) effect_acked(ref, q->group, id);
    }
    if (!stream_delete(ref->stream, id)) return false;
    effect_deleted(ref, id);
    return true;
}
