#include "exec/due_work.h"

#include "base/arena.h"
#include "base/clock.h"
#include "db/due.h"
#include "exec/commit.h"
#include "exec/gates.h"

enum { SLICE_US = 500 };

int64_t due_work_run(void) {
    if (likely(due_next > clock_now())) return due_next;
    if (gate_is_closed(GATE_LOADING)) return INT64_MAX;
    if (gate_is_paused()) return gate_paused_until();
    size_t scratch = arena_used;
    for (uint64_t began = clock_ticks(); clock_ticks_to_us(clock_ticks() - began) < SLICE_US;) {
        if (!due_step(clock_now())) return due_next;
        arena_rewind(scratch);
        commit_all();
    }
    return clock_now();
}
