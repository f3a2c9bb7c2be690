#include "server/main_loop.h"

#include "base/clock.h"
#include "exec/commit.h"
#include "exec/feature.h"
#include "os/loop.h"
#include "server/shutdown.h"
#include "server/stats.h"

bool main_loop_skips_ticks;

void main_loop_serve_once(void) {
    loop_wait(0);
    features_flush();
}

static void tick(timer *self) {
    timer_after(self, 1000 / stats_hz());
    if (!main_loop_skips_ticks) features_tick();
}

/* Returns the Unix ms at which there is more to do. */
static int64_t finish_turn(void) {
    stats_note_memory();
    timers_run();
    commit_all();
    int64_t due = features_end_turn();
    return features_flush() ? clock_now() : min_i64(due, timers_next());
}

void main_loop_run(void) {
    static timer ticker = {.fire = tick};
    timer_after(&ticker, 0);
    loop_woke_at = clock_ticks();
    for (;;) {
        clock_refresh_if_stale(clock_ticks());
        int64_t due = finish_turn();
        stats_note_turn(loop_woke_at);
        if (shutdown_if_due()) continue;
        loop_sleep(due > clock_now() ? (int)(due - clock_now()) : 0);
    }
}
