/* Figures that have to be sampled as time passes. */
#pragma once

#include "exec/feature.h"

enum {
    RATE_COMMANDS,
    RATE_INPUT,
    RATE_OUTPUT,
    RATE_REPLICATION_INPUT,
    RATE_REPLICATION_OUTPUT,
    RATE_TURNS,
    RATE_BUSY_TICKS,
    RATE_COUNT
};

typedef struct {
    double of[RATE_COUNT];
} stats_rates;

typedef struct {
    uint64_t turns, turns_with_input, busy_ticks;
} loop_counters;

extern loop_counters stats_loop;

/* The largest buffers of any one connection, and the memory of all. */
typedef struct {
    size_t largest_input, largest_output, normal_bytes, replica_bytes, replica_count;
} stats_clients;

/* It starts just before the data is loaded. */
extern const feature stats_feature;

void stats_note_memory(void);
/* At the end of a turn of the loop, which woke at that tick. */
void stats_note_turn(uint64_t began);

/* How many ticks a second there should be now. */
int64_t stats_hz(void);
/* Per second, over the last 16 samples, which are at least 0.1 s apart. */
stats_rates stats_recent_rates(void);
/* The largest buffers are those of the last eight seconds. O(connections). */
stats_clients stats_of_clients(void);
size_t stats_startup_memory(void);
size_t stats_peak_memory(void);
/* In Unix seconds. */
int64_t stats_peak_time(void);
