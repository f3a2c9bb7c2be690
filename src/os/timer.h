/* Timers of the main loop, in Unix ms. They never fire inside a command, a load or a busy script. Should the clock be
 * set back, they move with it, so that no wait is stretched. */
#pragma once

#include "ds/heap.h"

#define NEVER INT64_MAX

/* Embed one in its owner, all zero but for `fire`. It fires once, and may be armed again from there. */
typedef struct timer {
    heap_node node;
    void (*fire)(struct timer *t);
} timer;

/* Arms it or changes its time. NEVER cancels it. */
void timer_at(timer *t, int64_t when);
void timer_after(timer *t, int64_t ms);
static inline void timer_cancel(timer *t) { timer_at(t, NEVER); }
static inline bool timer_is_armed(const timer *t) { return heap_holds(&t->node); }

/* For the main loop. A timer that is armed for a past time while they run waits for the next call. */
void timers_run(void);
int64_t timers_next(void);
