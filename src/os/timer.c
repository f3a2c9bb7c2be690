#include "os/timer.h"

#include "base/checked.h"
#include "base/clock.h"

static heap timers;
static int64_t latest_run;
static bool running;

/* Moving all by one amount keeps the heap's order. */
static void follow_clock(void) {
    int64_t set_back = latest_run - clock_now();
    latest_run = clock_now();
    for (size_t i = 0; set_back > 0 && i < timers.count; i++) heap_at(&timers, i)->due -= set_back;
}

void timer_at(timer *t, int64_t when) {
    if (when == NEVER) {
        heap_remove(&timers, &t->node);
        return;
    }
    if (!running) follow_clock();
    heap_set(&timers, &t->node, max_i64(when, running ? latest_run + 1 : 0));
}

void timer_after(timer *t, int64_t ms) { timer_at(t, saturating_add(clock_now(), ms)); }

void timers_run(void) {
    follow_clock();
    running = true;
    while (heap_next_due(&timers) <= latest_run) {
        timer *t = container_of(heap_at(&timers, 0)->node, timer, node);
        heap_remove(&timers, &t->node);
        t->fire(t);
    }
    running = false;
}

int64_t timers_next(void) { return heap_next_due(&timers); }
