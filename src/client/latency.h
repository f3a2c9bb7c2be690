/* The latency monitor: for each kind of event, its worst duration in each of the latest seconds that had one. */
#pragma once

#include "base/slice.h"

enum { LATENCY_HISTORY = 160 };

typedef struct {
    int64_t at_seconds, duration_ms;
} latency_sample;

typedef struct {
    const char *event;
    int64_t worst_ms;
    size_t count;
    latency_sample samples[LATENCY_HISTORY]; /* oldest first */
} latency_series;

/* Keeps the sample if it reaches latency-monitor-threshold. `event` must be static text, such as "fork". */
void latency_consider(const char *event, int64_t duration_us);

size_t latency_series_count(void);
const latency_series *latency_series_at(size_t index);
/* NULL if the event has no sample. */
const latency_series *latency_find(slice event);
/* Returns whether there was anything to forget. It renumbers the series. */
bool latency_reset(slice event);
