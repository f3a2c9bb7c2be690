/* A planned failover, which loses no write. It adds one step before each of three stages.
 *
 * 1. Wait until a replica is close behind the master. Writes go on.
 * 2. Pause the master for a fixed time, the lease, and wait until that replica has everything. Then it is promoted.
 * 3. Demote the master, on the connection that paused it. The hello that names the new master travels in the same
 *    packet, and is published by the old one: the peers learn of the change exactly if it happens.
 *
 * So nothing needs undoing, and the leader may die anywhere. Before the demotion nobody was sent to the replica, the
 * pause ends by itself, and the replica is put right like any stray master. The demotion is sent only within the first
 * part of the lease, the budget, and the host drops it unless it arrives within the lease. A pause is never lifted
 * early, since another Sentinel's handover may rest on it too.
 *
 * Each function is called until it succeeds, and may abandon the failover. */
#pragma once

#include "sentinel/model.h"

/* If the master cannot be reached or takes no writes, this makes the failover an unplanned one. */
instance *handover_find_successor(shard *sh);
bool handover_drain(shard *sh);
bool handover_demote(shard *sh, bool successor_is_promoted);
/* At each tick. A master that had stalled steps down when it wakes, however late, and by then nobody may be subscribed
 * to hear it. This completes that failover, and so may replace the instances. */
void handover_settle(shard *sh);
/* After a jump of the clock, nothing is known of the lease. */
void handover_distrust_clock(shard *sh);

/* Whether it polls, and must be advanced every HANDOVER_POLL ms. */
static inline bool handover_is_under_way(const shard *sh) {
    return sh->failover.planned && sh->failover.stage < FAILOVER_REPOINT;
}
enum { HANDOVER_POLL = 2 };
