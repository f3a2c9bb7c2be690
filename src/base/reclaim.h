/* Big structures are unlinked at once and freed here in slices, between requests, so that no command stalls the rest.
 */
#pragma once

#include "base/compiler.h"

/* Frees a small piece of `garbage`: a few dozen allocations, some microseconds. Returns true once all of it is gone.
 * A step may call reclaim. */
typedef bool reclaim_step(void *garbage);

/* Takes the first step now, which is all that a small structure needs, and queues the rest. */
void reclaim(void *garbage, reclaim_step *step);

/* Takes steps for about `budget_us`. */
void reclaim_run(int64_t budget_us);
void reclaim_take_steps(size_t most);
void reclaim_finish(void);

/* How many structures are waiting. */
size_t reclaim_pending(void);
/* How many have waited and are gone. CONFIG RESETSTAT may clear it. */
extern uint64_t reclaim_finished;
