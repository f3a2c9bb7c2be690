/* What a command's runs have cost. Durations are counted in buckets, of which eight divide each power of two. */
#pragma once

#include "config/settings.h"

enum { DURATION_FINE_BITS = 3, DURATION_BUCKETS = 40 << DURATION_FINE_BITS };

typedef struct {
    uint64_t in_bucket[DURATION_BUCKETS];
} duration_counts;

typedef struct {
    uint64_t calls, ticks;
    duration_counts *durations; /* from the first run under latency-tracking on */
    uint64_t refusals, failures;
    uint64_t slow_count, slow_us, slowest_us; /* of the runs that reached the slow log */
} command_stats;

void command_stats_begin_durations(command_stats *s);

/* A woken command's further runs are no calls. */
ALWAYS_INLINE void command_stats_add(command_stats *s, uint64_t ticks, bool is_call) {
    s->ticks += ticks;
    s->calls += is_call;
    if (!is_call || !settings.latency_tracking) return;
    if (unlikely(!s->durations)) command_stats_begin_durations(s);
    unsigned shift = 63 - DURATION_FINE_BITS - (unsigned)__builtin_clzll(ticks | 1 << DURATION_FINE_BITS);
    s->durations->in_bucket[min_size((shift << DURATION_FINE_BITS) + (ticks >> shift), DURATION_BUCKETS - 1)]++;
}

void command_stats_reset(command_stats *s);
/* Adds all but the durations. */
void command_stats_merge(command_stats *sum, const command_stats *more);

/* Both take a bucket for its longest duration, so times are up to an eighth too long. */
uint64_t durations_within(const duration_counts *d, double microseconds);
double durations_percentile_us(const duration_counts *d, double percentile);
