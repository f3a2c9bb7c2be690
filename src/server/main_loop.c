#include "server/main_loop.h"

#include "base/clock.h"
#include "cmd/keys/migrate.h"
#include "cmd/streams/stream_upkeep.h"
#include "exec/block.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/upkeep.h"
#include "net/net.h"
#include "os/loop.h"
#include "persist/persist.h"
#include "repl/repl.h"
#include "server/crash.h"
#include "server/shutdown.h"
#include "server/stats.h"

void main_loop_serve_once(void) {
    loop_wait(0);
    net_finish_turn();
}

static void tick(void) {
    net_tick();
    persist_tick();
    repl_tick();
    migrate_tick();
    stats_tick();
    watchdog_reset();
}

/* Returns the Unix ms at which there is more to do. */
static int64_t finish_turn(void) {
    stats_note_memory();
    commit_all();
    block_run_timers();
    int64_t due = gate_is_paused() ? gate_paused_until() : stream_upkeep_run();
    bool more = upkeep_run();
    repl_finish_turn();
    more |= net_finish_turn();
    if (gate_is_paused()) due = min_i64(due, gate_paused_until());
    return more ? clock_now() : min_i64(due, block_next_timer());
}

void main_loop_run(void) {
    int64_t last_tick = 0, period = 0;
    for (;;) {
        clock_refresh_if_stale(clock_ticks());
        /* Unsigned, so that a clock that was set back counts as a long wait. */
        if ((uint64_t)(clock_now() - last_tick) >= (uint64_t)period) {
            last_tick = clock_now();
            period = 1000 / stats_hz();
            tick();
        }
        int64_t due = min_i64(finish_turn(), last_tick + period);
        shutdown_if_signalled();
        loop_wait(due > clock_now() ? (int)min_i64(due - clock_now(), period) : 0);
    }
}
