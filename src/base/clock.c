#include "base/clock.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

clock_state clock_shared = {.ticks_per_ms = 1000000};

static uint64_t read_ns(clockid_t which) {
    struct timespec now;
    clock_gettime(which, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint64_t clock_monotonic_ns(void) { return read_ns(CLOCK_MONOTONIC); }
int64_t clock_monotonic_us(void) { return (int64_t)(read_ns(CLOCK_MONOTONIC) / 1000); }
int64_t clock_wall_us(void) { return (int64_t)(read_ns(CLOCK_REALTIME) / 1000); }

void clock_refresh(void) {
    clock_shared.frozen_ms = (int64_t)(read_ns(CLOCK_REALTIME) / 1000000);
    clock_shared.frozen_at_tick = clock_ticks();
}

#if defined(__x86_64__)
/* The kernel lists the TSC as a clock source only while it runs steadily and in step on all cores. */
static bool kernel_trusts_tsc(void) {
    FILE *file = fopen("/sys/devices/system/clocksource/clocksource0/available_clocksource", "re");
    if (!file) return false;
    char names[256];
    bool listed = fgets(names, sizeof names, file) && (strncmp(names, "tsc ", 4) == 0 || strstr(names, " tsc "));
    fclose(file);
    return listed;
}

/* Reads both clocks at one instant, trying again when the thread was interrupted in between. */
static uint64_t read_both(uint64_t *ns) {
    uint64_t tick = 0;
    for (int tries = 0; tries < 100; tries++) {
        *ns = clock_monotonic_ns();
        tick = __builtin_ia32_rdtsc();
        if (clock_monotonic_ns() - *ns < 500) break;
    }
    return tick;
}

static uint64_t counter_ticks_per_ms(void) {
    if (!kernel_trusts_tsc()) return 0;
    uint64_t from_ns, to_ns, from = read_both(&from_ns), to;
    do to = read_both(&to_ns);
    while (to_ns - from_ns < 500000);
    return (uint64_t)((double)(to - from) * 1e6 / (double)(to_ns - from_ns));
}
#elif defined(__aarch64__)
static uint64_t counter_ticks_per_ms(void) {
    uint64_t hertz;
    __asm__ volatile("mrs %0, cntfrq_el0" : "=r"(hertz));
    return hertz / 1000;
}
#else
static uint64_t counter_ticks_per_ms(void) { return 0; }
#endif

void clock_setup(void) {
    uint64_t rate = counter_ticks_per_ms();
    if (rate >= 1000) {
        clock_shared.ticks_per_ms = rate;
        clock_shared.has_cycle_counter = true;
    }
    clock_refresh();
}

void clock_dawdle(int64_t microseconds) {
    static int64_t calls;
    if (microseconds < 0) microseconds = ++calls % microseconds == 0;
    if (microseconds) nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000}, NULL);
}
