/* Under LFU the bits are the minute of the last use (16) and a logarithmic count (8), as snapshots carry it. */
#include "db/usage.h"

#include "base/random.h"

enum { FIRST_COUNT = 5, MAX_COUNT = 255, CLOCK_MASK = 0xffffff, MINUTE_MASK = 0xffff };

bool usage_is_ignored;

static uint32_t this_minute(void) { return (uint32_t)((uint64_t)clock_now() / 60000) & MINUTE_MASK; }

static void store_count(object *o, unsigned count) { o->usage = (this_minute() << 8 | count) & CLOCK_MASK; }

void usage_start(object *o) {
    if (unlikely(usage_counts_frequency())) {
        store_count(o, FIRST_COUNT);
    } else {
        o->usage = usage_clock() & CLOCK_MASK;
    }
}

unsigned usage_frequency(const object *o) {
    int64_t idle_minutes = (this_minute() - (o->usage >> 8)) & MINUTE_MASK;
    int64_t decay = settings.lfu_decay_time ? idle_minutes / settings.lfu_decay_time : 0;
    return (unsigned)max_i64((int64_t)(o->usage & MAX_COUNT) - decay, 0);
}

void usage_count_access(object *o) {
    if (usage_is_ignored) return;
    unsigned count = usage_frequency(o);
    double uses_per_step = (double)max_i64((int64_t)count - FIRST_COUNT, 0) * (double)settings.lfu_log_factor + 1;
    if (count < MAX_COUNT && random_fraction() * uses_per_step < 1) count++;
    store_count(o, count);
}

int64_t usage_idle_seconds(const object *o) { return (usage_clock() - o->usage) & CLOCK_MASK; }

void usage_set_idle_seconds(object *o, int64_t seconds) {
    if (usage_counts_frequency()) return;
    o->usage = (usage_clock() - (uint32_t)min_i64(seconds, CLOCK_MASK / 2)) & CLOCK_MASK;
}

void usage_set_frequency(object *o, unsigned frequency) {
    if (usage_counts_frequency()) store_count(o, frequency & MAX_COUNT);
}
