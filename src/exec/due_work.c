#include "exec/due_work.h"

#include "base/arena.h"
#include "base/clock.h"
#include "db/due.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/pause.h"

enum { SLICE_US = 500 };

static int64_t run_slice(void) {
    if (likely(due_next > clock_now())) return due_next;
    if (gate_is_closed(GATE_LOADING)) return NEVER;
    if (pause_is_on()) return NEVER; /* its end turns the loop */
    size_t scratch = arena_used;
    for (uint64_t began = clock_ticks(); clock_ticks_to_us(clock_ticks() - began) < SLICE_US;) {
        if (!due_step(clock_now())) return due_next;
        arena_rewind(scratch);
        commit_all();
    }
    return clock_now();
}

const feature due_work_feature = {.end_turn = run_slice};
