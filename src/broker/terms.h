/* Keeping a group's queue in step with the rules. */
#pragma once

#include "broker/change.h"

static inline job_terms terms_of_rules(const stream_rule *for_stream, const stream_rule *for_group) {
    return (job_terms){for_stream->due_field, for_group->order_field};
}

/* Gives the group the terms and the cap that the rules ask for, making its queue if they need one. `ref` heeds rules.
 * Replicas and the log are told, so they keep the same turns whatever their own rules are. */
void terms_follow_rules(const stream_ref *ref, stream_group *g);

/* queue_index_some, which wakes the readers when it is done. True for a group without a queue. */
bool terms_index_some(const stream_ref *ref, const stream_group *g, size_t *budget);
