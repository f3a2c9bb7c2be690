/* Replication's timers, in ms of a clock that is never set. */
#pragma once

#include "base/checked.h"
#include "base/clock.h"

static inline int64_t timing_now(void) { return clock_monotonic_us() / 1000; }

static inline bool timing_passed(int64_t since, int64_t seconds) {
    return timing_now() - since >= saturating_mul(seconds, 1000);
}

/* True once every `seconds`. `last` is the timer. */
static inline bool timing_repeat(int64_t *last, int64_t seconds) {
    if (!timing_passed(*last, seconds)) return false;
    *last = timing_now();
    return true;
}
