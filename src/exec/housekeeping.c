#include "exec/housekeeping.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "client/latency.h"
#include "db/evict.h"
#include "db/field_expiry.h"
#include "db/keyspace.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/headroom.h"
#include "exec/pause.h"

enum {
    SHORTEST_SLICE_US = 100,
    LONGEST_SLICE_US = 25000,
    EVICTION_SLICE_US = 1000,
    OVERRUN_US = 1000, /* the shortest slice of expiry that 5.0 has */
    RECLAIM_STEP_US = 20,
    EXPIRY_REVIEW_MS = 100 /* a promoted replica has expiries that were not its own to act on */
};

housekeeping_counters housekeeping_stats;

static bool active_expiry = true;
static bool eviction_unfinished, limit_is_new, out_of_room;
static size_t excess_left; /* by the last slice of eviction */

/* A maxmemory that the kernel would not grant is lowered to what it will. */
static size_t excess_memory(void) {
    size_t limit = (size_t)settings.maxmemory;
    if (!limit || (role_is_replica() && settings.replica_ignore_maxmemory)) return 0;
    size_t over = mem_used() - min_size(mem_used(), limit);
    if (over) over -= min_size(over, features_exempt_memory());
    return headroom_is_ample(0) ? over : max_size(over, headroom_excess());
}

bool housekeeping_memory_is_full(void) { return excess_memory() > 0; }

static void note_fullness(bool is_full) {
    housekeeping_counters *s = &housekeeping_stats;
    if (likely(is_full == (s->full_since != 0))) return;
    if (!is_full) s->full_ms += (uint64_t)max_i64(clock_now() - s->full_since, 0);
    s->full_since = is_full ? clock_now() : 0;
}

static bool apply_maxmemory(buf *problem) {
    (void)problem;
    eviction_unfinished = limit_is_new = housekeeping_memory_is_full();
    excess_left = 0;
    note_fullness(limit_is_new);
    if (limit_is_new) {
        log_warning("More memory is in use than the new maxmemory allows. Keys will be evicted or writes refused, as "
                    "maxmemory-policy says.");
    }
    return true;
}

static int64_t us_since(uint64_t tick) { return (int64_t)clock_ticks_to_us(clock_ticks() - tick); }

static bool data_must_stay(void) {
    return exec_current() || exec_is_yielding() || gate_is_closed(GATE_LOADING) || pause_is_on();
}

/* A slice may leave an excess, but no greater one than the slice before it: writers cannot outrun eviction. */
static NOINLINE bool evict_for(int64_t budget_us) {
    uint64_t began = clock_ticks();
    size_t excess, tolerated = excess_left ? excess_left : SIZE_MAX;
    bool stuck = false;
    do {
        /* What is already deleted goes first, so that no key is evicted for its sake. */
        if (reclaim_pending()) {
            reclaim_run(RECLAIM_STEP_US);
        } else {
            stuck = !evict_one();
            commit_all();
        }
        excess = stuck ? 0 : excess_memory();
    } while (excess > tolerated || (excess && us_since(began) < budget_us));
    excess_left = excess;
    eviction_unfinished = excess > 0;
    limit_is_new = false;
    latency_consider("eviction-cycle", us_since(began));
    exec_begin_batch(); /* that time is not the next command's */
    return !stuck;
}

bool housekeeping_make_room(void) {
    if (!housekeeping_memory_is_full()) {
        note_fullness(false);
        eviction_unfinished = out_of_room = false;
        excess_left = 0;
        return true;
    }
    if (data_must_stay()) return true;
    out_of_room = !evict_for(limit_is_new ? LONGEST_SLICE_US : EVICTION_SLICE_US);
    note_fullness(out_of_room || eviction_unfinished);
    return !out_of_room;
}

bool housekeeping_is_out_of_room(void) { return out_of_room && housekeeping_memory_is_full(); }

void housekeeping_set_active_expiry(bool on) {
    active_expiry = on;
    field_expiry_set_active(on);
}

/* Returns true if the time ran out. It goes on from the next database then, so that none is starved. */
static bool expire_for(int64_t budget_us) {
    static int next_db;
    static int64_t reviewed_at;
    int64_t now = clock_now();
    if (!active_expiry || (now <= db_earliest_expiry && (uint64_t)(now - reviewed_at) < EXPIRY_REVIEW_MS)) return false;
    uint64_t began = clock_ticks();
    db_earliest_expiry = INT64_MAX;
    for (int visited = 0; visited < live_keyspace.count; visited++) {
        database *db = live_db(next_db);
        next_db = (next_db + 1) % live_keyspace.count;
        while (db_expire_one(db)) {
            housekeeping_stats.expired++;
            commit_all();
            if (us_since(began) < budget_us) continue;
            latency_consider("expire-cycle", us_since(began));
            housekeeping_stats.expiry_overruns += budget_us >= OVERRUN_US;
            db_earliest_expiry = INT64_MIN;
            return true;
        }
        db_earliest_expiry = min_i64(db_earliest_expiry, db_next_expiry(db));
    }
    reviewed_at = now;
    return false;
}

static bool expire_and_count(int64_t budget_us) {
    if (clock_now() <= db_earliest_expiry) return expire_for(budget_us);
    uint64_t began = clock_ticks();
    bool more = expire_for(budget_us);
    housekeeping_stats.expiry_ticks += clock_ticks() - began;
    return more;
}

/* One slice of expiry, eviction and freeing. */
static int64_t run_slice(void) {
    /* While there is a backlog, slices grow with the time that clients took since the last, so as to keep up. */
    static uint64_t backlog_since;
    int64_t budget_us = SHORTEST_SLICE_US;
    if (backlog_since) budget_us = min_i64(max_i64(us_since(backlog_since) / 2, budget_us), LONGEST_SLICE_US);

    bool more = false;
    if (!data_must_stay()) {
        more = expire_and_count(budget_us);
        if (eviction_unfinished) housekeeping_make_room();
        more |= eviction_unfinished;
    }
    if (reclaim_pending()) {
        reclaim_run(budget_us);
        more |= reclaim_pending() > 0;
    }
    backlog_since = more ? clock_ticks() : 0;
    return more ? clock_now() : NEVER;
}

static void reset_stats(void) { housekeeping_stats = (housekeeping_counters){0}; }

const feature housekeeping_feature = {
    SETTING_HOOKS({"maxmemory", apply_maxmemory}),
    .end_turn = run_slice,
    .reset_stats = reset_stats,
};
