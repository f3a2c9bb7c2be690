/* Time. A command sees one frozen wall time from start to end; durations come from a cheap counter. */
#pragma once

#include "base/compiler.h"

typedef struct {
    int64_t frozen_ms;
    uint64_t frozen_at_tick;
    uint64_t ticks_per_ms;
    bool has_cycle_counter;
} clock_state;

extern clock_state clock_shared;

/* Chooses and calibrates the counter. Until then a tick is a nanosecond. */
void clock_setup(void);

/* These ask the kernel. */
int64_t clock_wall_us(void);
int64_t clock_monotonic_us(void);
uint64_t clock_monotonic_ns(void);

/* Unix time in ms as of the last clock_refresh. */
static inline int64_t clock_now(void) { return clock_shared.frozen_ms; }
void clock_refresh(void);

static inline uint64_t clock_ticks(void) {
#if defined(__x86_64__)
    if (likely(clock_shared.has_cycle_counter)) return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    if (likely(clock_shared.has_cycle_counter)) {
        uint64_t ticks;
        __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
        return ticks;
    }
#endif
    return clock_monotonic_ns();
}

/* Refreshes the frozen time if, at `tick`, it is more than about 30 microseconds old. */
static inline void clock_refresh_if_stale(uint64_t tick) {
    if (unlikely(tick - clock_shared.frozen_at_tick > clock_shared.ticks_per_ms / 32)) clock_refresh();
}

static inline uint64_t clock_ticks_to_us(uint64_t ticks) {
    return (uint64_t)((double)ticks * 1000 / (double)clock_shared.ticks_per_ms);
}

/* Sleeps for `microseconds`. A negative number -N sleeps for one microsecond at one call in N. */
void clock_dawdle(int64_t microseconds);
