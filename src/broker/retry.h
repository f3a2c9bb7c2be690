/* Failed deliveries, and the rests that follow them. */
#pragma once

#include "base/arena.h"
#include "broker/change.h"

typedef ARENA_LIST(stream_id) id_scratch;

/* How long an entry rests under retry-after once that many deliveries have failed; 0 without it. */
int64_t retry_rest_after(const stream_rule *rule, int64_t deliveries);

/* Each starts the rests of up to `*budget` entries, deducts them, and returns false if there may be more. */

/* Of those whose redelivery has fallen due. The rule has rule_rests_overdue. */
bool retry_rest_overdue(const stream_ref *ref, stream_group *g, const stream_rule *rule, size_t *budget);
/* Of those whose owner has been gone for redeliver-on-close. Lowers `*next` to when another will have been. */
bool retry_rest_abandoned(const stream_ref *ref, stream_group *g, const stream_rule *rule, size_t *budget,
                          int64_t *next);
