#include "client/latency.h"

#include "base/clock.h"
#include "base/mem.h"
#include "config/settings.h"

static latency_series *series;
static size_t series_count;

static latency_series *find(slice event) {
    for (size_t i = 0; i < series_count; i++) {
        if (slice_equal(event, slice_of(series[i].event))) return &series[i];
    }
    return NULL;
}

void latency_consider(const char *event, int64_t duration_us) {
    latency_sample sample = {0, duration_us / 1000};
    if (!settings.latency_monitor_threshold || sample.duration_ms < settings.latency_monitor_threshold) return;
    sample.at_seconds = clock_wall_us() / 1000000;
    latency_series *s = find(slice_of(event));
    if (!s) {
        series = mem_realloc_array(series, series_count + 1, sizeof *series);
        s = &series[series_count++];
        *s = (latency_series){.event = event};
    }
    s->worst_ms = max_i64(s->worst_ms, sample.duration_ms);
    if (s->count && s->samples[s->count - 1].at_seconds == sample.at_seconds) {
        sample.duration_ms = max_i64(sample.duration_ms, s->samples[--s->count].duration_ms);
    }
    if (s->count == LATENCY_HISTORY) memmove(s->samples, s->samples + 1, --s->count * sizeof sample);
    s->samples[s->count++] = sample;
}

size_t latency_series_count(void) { return series_count; }
const latency_series *latency_series_at(size_t index) { return &series[index]; }
const latency_series *latency_find(slice event) { return find(event); }

bool latency_reset(slice event) {
    latency_series *s = find(event);
    if (s) *s = series[--series_count];
    return s != NULL;
}
