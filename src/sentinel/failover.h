/* A failover that this Sentinel leads, from the election to the switch of address. */
#pragma once

#include "sentinel/model.h"

/* Stands for election, if a quorum holds the master down and the last try is long enough ago. */
void sentinel_failover_if_due(shard *sh);

typedef enum {
    FAILOVER_BEGUN,
    FAILOVER_IN_PROGRESS,
    FAILOVER_NO_REPLICA,
    FAILOVER_NO_EPOCH,
    FAILOVER_NOT_SAVED
} failover_verdict;
/* SENTINEL FAILOVER. Unless it is forced, it is planned: see handover.h. */
failover_verdict sentinel_failover_by_command(shard *sh, bool force);

/* Takes every step that can be taken now. The last, which replaces the instances, waits for a tick. */
void sentinel_failover_advance(shard *sh, bool at_tick);

/* Gives up before the promotion, with that event. `why` may be NULL. */
void sentinel_failover_abandon(shard *sh, const char *event, const char *why);
/* Every failover ends here, however it ends, while the instances are still there. */
void sentinel_failover_clear(shard *sh);
