#include "net/demand.h"

enum { PERIOD_MS = 100, CROWD = 4, LEAST_RATE = 10000, LEAST_CORES = 4, MOST_THREADS = 8 };

void demand_review(demand *d, int64_t now_ms) {
    uint64_t elapsed = (uint64_t)(now_ms - d->since);
    if (elapsed < PERIOD_MS) return;
    uint64_t rate = d->served * 1000 / elapsed;
    if (d->is_high) {
        d->is_high = rate >= d->rate_at_rise / 2;
    } else {
        d->is_high = rate >= LEAST_RATE && d->served >= CROWD * d->turns;
        d->rate_at_rise = rate;
    }
    d->turns = d->served = 0;
    d->since = now_ms;
}

/* One core is left for a child that saves, and for the kernel's share of the network. */
size_t demand_threads_for(size_t cores) { return cores < LEAST_CORES ? 1 : min_size(cores - 1, MOST_THREADS); }
