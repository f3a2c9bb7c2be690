/* Which replica is promoted. */
#pragma once

#include "sentinel/model.h"

bool replica_may_be_promoted(const instance *replica);
/* The best of those that may be promoted and pass `test`, which may be NULL. NULL if there is none. */
instance *shard_best_replica(const shard *sh, bool (*test)(const instance *replica));

/* Offsets are compared only as they stand after the election: the leader surveys the replicas first. What must happen
 * to a replica before its offset is read goes ahead of the survey's INFO, on the same connection. */
void shard_begin_survey(shard *sh);
bool shard_survey_is_over(const shard *sh);
