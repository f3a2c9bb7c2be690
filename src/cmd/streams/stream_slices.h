/* Long work in slices: a command that runs out of its budget makes only its own client wait. */
#pragma once

#include "exec/blocking.h"

/* How many entries one run may pass over, dead-letter or index. Where a command cannot wait, it stops short. */
enum { SLICE_BUDGET = 1000, ATOMIC_BUDGET = 10000 };
static inline size_t stream_budget(const call *c) { return call_may_block(c) ? SLICE_BUDGET : ATOMIC_BUDGET; }

/* Gives such commands their next slice, unless a replica is far behind. It fits feature.end_turn. */
int64_t stream_slices_go_on(void);
