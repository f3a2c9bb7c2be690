/* When threads are worth their price. A request that goes through one waits for two more wake-ups, so a loop that keeps
 * up answers sooner by itself. */
#pragma once

#include "base/compiler.h"

/* All zero to begin with. */
typedef struct {
    bool is_high;
    uint64_t turns, served; /* in this period */
    uint64_t rate_at_rise;  /* connections served a second */
    int64_t since;
} demand;

static inline void demand_note_turn(demand *d, size_t connections_served) {
    d->turns += connections_served > 0;
    d->served += connections_served;
}

/* It rises once connections queue up for the loop, and falls when the traffic is less than half of what it was then. */
void demand_review(demand *d, int64_t now_ms);

/* How many threads, the main one included, suit a process with so many cores. */
size_t demand_threads_for(size_t cores);
