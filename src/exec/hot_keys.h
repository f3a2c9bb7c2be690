/* What HOTKEYS collects: the keys on which commands spend the most time, or the most bytes of requests and replies. */
#pragma once

#include "base/slot.h"
#include "ds/ranking.h"
#include "exec/call.h"

typedef enum { HOT_CPU, HOT_NET, HOT_METRICS } hot_metric;

typedef struct {
    bool wants[HOT_METRICS];
    int64_t count, sample_ratio, duration_seconds; /* a duration of 0 has no end */
    bool has_slots, slots[SLOT_COUNT];
} hot_keys_plan;

/* In clock ticks, and in bytes. */
typedef struct {
    uint64_t all, in_slots, sampled;
    ranking keys;
} hot_tally;

typedef struct {
    int64_t clock_ms, user_ms, system_ms;
} hot_moment;

typedef struct {
    hot_keys_plan plan;
    hot_tally of[HOT_METRICS];
    hot_moment began, ended;
    uint64_t own_ticks; /* spent on all this */
    bool is_active;
} hot_keys_session;

/* The running or the latest one, or NULL. While it runs, `ended` is the time of this call. */
const hot_keys_session *hot_keys(void);

/* Neither while one is running. */
void hot_keys_start(const hot_keys_plan *plan);
void hot_keys_forget(void);

void hot_keys_stop(void);

/* Runs the handler and counts it. While a session runs, every connection has CLIENT_METERED. */
void hot_keys_run(call *c);
