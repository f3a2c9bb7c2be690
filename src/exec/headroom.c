#include "exec/headroom.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "os/memory_limit.h"

enum {
    RESERVE_SHARE = 16, /* of the limit: for replies, buffers, a child's copies and errors of measure */
    LEAST_RESERVE = 24 << 20,
    LEAST_STEP = 128 << 10,
    CALM_REVIEW_MS = 1000,
    WARNING_PAUSE_MS = 60000
};

size_t headroom_clear_below = SIZE_MAX;

static memory_limit limit;
static size_t bound = SIZE_MAX, review_above = SIZE_MAX;
static int64_t reserve, reviewed_at;

static size_t beyond_use(int64_t bytes) { return (size_t)max_i64((int64_t)mem_used() + bytes, 0); }

static mem_allocator_stats measure(void) {
    mem_allocator_stats held = mem_read_allocator_stats();
    limit = memory_limit_tightest("", held.retained);
    reserve = min_i64(max_i64((int64_t)limit.bytes / RESERVE_SHARE, LEAST_RESERVE), (int64_t)limit.bytes / 4);
    return held;
}

static void review(void) {
    mem_allocator_stats held = measure();
    if (limit.name && limit.free < 2 * reserve && (int64_t)(held.resident - held.active) > reserve / 8) {
        mem_purge();
        held = measure();
    }
    /* Holes in the allocator's pages take only blocks of their own size, so they are trusted with a part of the
     * reserve and no more. */
    int64_t room = limit.free - reserve + min_i64((int64_t)(held.active - held.allocated), reserve / 4);
    bound = limit.name ? beyond_use(room) : SIZE_MAX;
    review_above = limit.name ? beyond_use(max_i64(room / 4, LEAST_STEP)) : SIZE_MAX;
    headroom_clear_below = min_size(bound, review_above);
    mem_set_ceiling(limit.name ? beyond_use(limit.free - reserve / 4) : SIZE_MAX);
    reviewed_at = clock_now();
}

size_t headroom_excess(void) {
    if (mem_used() > review_above) review();
    return mem_used() - min_size(mem_used(), bound);
}

/* With the holes, at most half of the reserve is lent: the allocator takes several MB at once for its own records. */
static bool refuses(size_t request_bytes, int64_t eighths_of_reserve) {
    static int64_t warned_at;
    if (headroom_is_ample(request_bytes)) return false;
    if (mem_used() > review_above) review();
    size_t needed = mem_used() + HEADROOM_COPIES * request_bytes;
    if (needed <= bound || needed - bound <= (size_t)(reserve / 8 * eighths_of_reserve)) return false;
    if ((uint64_t)(clock_now() - warned_at) >= WARNING_PAUSE_MS) {
        warned_at = clock_now();
        log_warning("Refusing writes that add data: only %" PRId64 " bytes are free under the %s of %" PRIu64
                    ". Delete keys, raise that limit, or set maxmemory with a policy that evicts.",
                    limit.free, limit.name, limit.bytes);
    }
    return true;
}

bool headroom_refuses(size_t request_bytes, bool grace) { return refuses(request_bytes, grace); }
bool headroom_is_spent(size_t request_bytes) { return refuses(request_bytes, 2); }

/* Limits change, and a cgroup has other processes, a saving child among them. */
static void tick(void) {
    bool is_close = limit.name && limit.free < (int64_t)limit.bytes / 4;
    if (is_close || (uint64_t)(clock_now() - reviewed_at) >= CALM_REVIEW_MS) review();
    mem_give_back(settings.jemalloc_bg_thread);
}

const feature headroom_feature = {.tick = tick};
