#include "exec/command_stats.h"

#include <math.h>

#include "base/clock.h"
#include "base/mem.h"

void command_stats_begin_durations(command_stats *s) { s->durations = mem_zalloc(sizeof *s->durations); }

void command_stats_reset(command_stats *s) {
    mem_free(s->durations);
    *s = (command_stats){0};
}

void command_stats_merge(command_stats *sum, const command_stats *more) {
    sum->calls += more->calls;
    sum->ticks += more->ticks;
    sum->refusals += more->refusals;
    sum->failures += more->failures;
    sum->slow_count += more->slow_count;
    sum->slow_us += more->slow_us;
    sum->slowest_us = max_size(sum->slowest_us, more->slowest_us);
}

static double longest_us_of(size_t bucket) {
    size_t shift = max_size(bucket >> DURATION_FINE_BITS, 1) - 1;
    uint64_t ticks = (bucket - (shift << DURATION_FINE_BITS) + 1) << shift;
    return (double)ticks * 1000 / (double)clock_shared.ticks_per_ms;
}

uint64_t durations_within(const duration_counts *d, double microseconds) {
    uint64_t count = 0;
    for (size_t i = 0; i < DURATION_BUCKETS && longest_us_of(i) <= microseconds; i++) count += d->in_bucket[i];
    return count;
}

double durations_percentile_us(const duration_counts *d, double percentile) {
    double wanted = fmax(percentile / 100 * (double)durations_within(d, INFINITY), 1);
    size_t bucket = 0;
    for (uint64_t seen = d->in_bucket[0]; (double)seen < wanted && bucket + 1 < DURATION_BUCKETS;)
        seen += d->in_bucket[++bucket];
    return longest_us_of(bucket);
}
