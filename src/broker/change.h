/* Recording a change to a stream, and planning the visit (broker/visit.h) that it may call for. */
#pragma once

#include "broker/ref.h"

/* Has the stream visited no later than `when`. Only the first call for a time costs a lookup. */
void stream_visit_by(const stream_ref *ref, int64_t when);
/* The same for work that is promised "within a second", so that a busy stream is not visited after every change. */
void stream_visit_at_leisure(const stream_ref *ref, int64_t when);

/* Plans a visit for when a timed rule may next have work, after a change to the stream or to `g`, which may be NULL. */
void stream_plan_visit(const stream_ref *ref, stream_group *g);

/* journal_record, for a change that is complete. `g` is the group that it concerns, or NULL. */
static inline void stream_changed(const stream_ref *ref, stream_group *g, unsigned signals, const char *event,
                                  size_t count) {
    if (unlikely(ref->stream->is_stirred)) {
        ref->stream->is_stirred = false;
        signals |= SIGNAL_WAKE;
    }
    ref->stream->transit &= ~STREAM_UNTOUCHED;
    journal_record(ref->db, ref->key, signals | (event ? SIGNAL_EVENT : 0), EVENT_STREAM, event, count);
    if (unlikely(stream_rules.any_timed)) stream_plan_visit(ref, g);
}
