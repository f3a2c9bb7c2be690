#include "server/defragmenter.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "client/latency.h"
#include "db/defrag.h"
#include "exec/gates.h"
#include "os/child.h"

enum {
    SLICE_US = 500,
    MOST_CREDIT_US = 4 * SLICE_US,
    WORTHWHILE_SHARE = 20, /* a pass that wins less than one in this many of the wasted bytes is the last */
    FRUITLESS_REST_MS = 60000
};

static int64_t effort, credit_us;
static uint64_t credited_at;
static size_t waste_before_pass;

/* What the last fruitless pass left, and when. */
static size_t stubborn_waste;
static int64_t gave_up_at;

static int64_t current_ms, total_ms;

int64_t defragmenter_current_ms(void) { return effort ? current_ms : 0; }
int64_t defragmenter_total_ms(void) { return total_ms; }
int64_t defragmenter_effort(void) { return effort; }

typedef struct {
    size_t bytes;
    int64_t percent;
} waste;

static waste measure(void) {
    mem_allocator_stats held = mem_read_allocator_stats();
    size_t bytes = held.active - held.allocated;
    return (waste){bytes, (int64_t)(100 * bytes / max_size(held.allocated, 1))};
}

static bool passes_thresholds(waste w) {
    return w.percent >= settings.active_defrag_threshold_lower &&
           w.bytes >= (size_t)settings.active_defrag_ignore_bytes;
}

static int64_t effort_for(waste w) {
    int64_t low = settings.active_defrag_threshold_lower,
            span = max_i64(settings.active_defrag_threshold_upper - low, 1);
    int64_t least = settings.active_defrag_cycle_min, most = settings.active_defrag_cycle_max;
    return min_i64(least + max_i64(most - least, 0) * max_i64(w.percent - low, 0) / span, most);
}

static void stop(void) {
    effort = 0;
    defrag_abandon_pass();
}

/* Work goes on to half the thresholds, so that it does not start again at once. It keeps its pace, since a later pass
 * has as many keys to visit as the first. */
static void end_pass(void) {
    mem_flush_cache();
    waste w = measure();
    bool fruitful = w.bytes < waste_before_pass - waste_before_pass / WORTHWHILE_SHARE;
    log_verbose("A pass of active defragmentation has left %zu of %zu wasted bytes", w.bytes, waste_before_pass);
    stubborn_waste = fruitful ? 0 : w.bytes;
    gave_up_at = clock_now();
    waste_before_pass = w.bytes;
    effort = fruitful && passes_thresholds((waste){2 * w.bytes, 2 * w.percent}) ? effort : 0;
}

static void count_time(void) {
    static int64_t counted_at;
    int64_t passed = max_i64(clock_now() - counted_at, 0);
    counted_at = clock_now();
    current_ms = effort ? current_ms + passed : 0;
    total_ms += effort ? passed : 0;
}

static void tick(void) {
    count_time();
    if (!settings.activedefrag || !mem_can_relocate()) {
        if (effort) stop();
        stubborn_waste = 0;
        return;
    }
    waste w = measure();
    if (effort) {
        effort = min_i64(max_i64(effort, effort_for(w)), settings.active_defrag_cycle_max);
        return;
    }
    bool is_new = w.bytes > stubborn_waste + stubborn_waste / 8 || clock_now() - gave_up_at >= FRUITLESS_REST_MS;
    if (!is_new || !passes_thresholds(w)) return;
    mem_flush_cache();
    effort = effort_for(w);
    waste_before_pass = w.bytes;
}

/* Moving a page's blocks while a child saves would make the kernel copy it. */
static int64_t run_slice(void) {
    if (likely(!effort) || child_running() || gate_is_closed(GATE_LOADING | GATE_BUSY)) return NEVER;
    uint64_t began = clock_ticks();
    credit_us = min_i64(credit_us + (int64_t)clock_ticks_to_us(began - credited_at) * effort / 100, MOST_CREDIT_US);
    credited_at = began;
    if (credit_us < SLICE_US) return clock_now() + 1 + (SLICE_US - credit_us) / (10 * effort);
    int64_t took_us = 0;
    bool unfinished = true;
    while (unfinished && took_us < SLICE_US) {
        unfinished = defrag_step();
        took_us = (int64_t)clock_ticks_to_us(clock_ticks() - began);
    }
    credit_us -= min_i64(took_us, MOST_CREDIT_US); /* more is time in which other processes ran */
    latency_consider("active-defrag-cycle", took_us);
    if (!unfinished) end_pass();
    return clock_now();
}

static bool warn_if_unable(void) {
    if (settings.activedefrag && !mem_can_relocate())
        log_warning("'activedefrag' is accepted, but has no effect: it needs jemalloc 5.2.1 or later");
    return true;
}

static bool apply_activedefrag(buf *problem) {
    (void)problem;
    return warn_if_unable();
}

static void reset_stats(void) {
    total_ms = 0;
    defrag_keys = (defrag_key_counts){0};
    mem_relocations = (mem_relocation_counts){0};
}

const feature defragmenter_feature = {
    SETTING_HOOKS({"activedefrag", apply_activedefrag}),
    .start = warn_if_unable,
    .tick = tick,
    .end_turn = run_slice,
    .reset_stats = reset_stats,
};
