#include "server/stats.h"

#include "base/clock.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "exec/exec.h"
#include "net/net.h"
#include "os/child.h"
#include "repl/link.h"
#include "repl/repl.h"
#include "repl/replicas.h"

enum { RATE_SAMPLES = 16, RATE_PERIOD_US = 99000, PEAK_SECONDS = 8, CLIENTS_PER_TICK = 200, MAX_HZ = 500 };

typedef struct {
    int64_t at_us;
    uint64_t of[RATE_COUNT];
} totals;

loop_counters stats_loop;

/* Rings, with the oldest at the index. */
static totals history[RATE_SAMPLES];
static size_t history_at;
static stats_clients recent_clients[PEAK_SECONDS];
static size_t recent_clients_at;

static size_t startup_memory, peak_memory;
static int64_t peak_at;

static totals current_totals(void) {
    return (totals){clock_monotonic_us(),
                    {exec_stats.commands, net_stats.input_bytes, net_stats.output_bytes, link_input_bytes(),
                     replicas_output_bytes(), stats_loop.turns, stats_loop.busy_ticks}};
}

static const totals *newest_totals(void) { return &history[(history_at + RATE_SAMPLES - 1) % RATE_SAMPLES]; }

static void restart_history(void) {
    totals now = current_totals();
    for (size_t i = 0; i < RATE_SAMPLES; i++) history[i] = now;
}

stats_rates stats_recent_rates(void) {
    const totals *from = &history[history_at], *to = newest_totals();
    double per_second = to->at_us > from->at_us ? 1e6 / (double)(to->at_us - from->at_us) : 0;
    stats_rates rates;
    for (size_t i = 0; i < RATE_COUNT; i++) rates.of[i] = (double)(to->of[i] - from->of[i]) * per_second;
    return rates;
}

static stats_clients measure_clients(void) {
    stats_clients now = {0};
    chain_each (link, client_list()) {
        const client *c = client_in_list(link);
        if (c->flags & CLIENT_CLOSING) continue;
        client_link_state state = c->transport->describe(c);
        size_t own_bytes = sizeof *c + state.input_size + state.input_free + state.output_memory;
        now.largest_input = max_size(now.largest_input, state.input_size);
        now.largest_output = max_size(now.largest_output, client_unsent_bytes(c));
        now.replica_count += (c->flags & CLIENT_REPLICA) != 0;
        *(c->flags & CLIENT_REPLICA ? &now.replica_bytes : &now.normal_bytes) += own_bytes;
    }
    now.replica_bytes += repl_replica_bytes();
    return now;
}

stats_clients stats_of_clients(void) {
    stats_clients now = measure_clients();
    for (size_t i = 0; i < PEAK_SECONDS; i++) {
        now.largest_input = max_size(now.largest_input, recent_clients[i].largest_input);
        now.largest_output = max_size(now.largest_output, recent_clients[i].largest_output);
    }
    return now;
}

void stats_note_memory(void) {
    size_t used = mem_used();
    if (used <= peak_memory) return;
    peak_memory = used;
    peak_at = clock_now();
}

int64_t stats_peak_time(void) { return peak_at / 1000; }

void stats_note_turn(uint64_t began) {
    static uint64_t reads_before;
    stats_loop.turns++;
    stats_loop.turns_with_input += net_stats.reads != reads_before;
    stats_loop.busy_ticks += clock_ticks() - began;
    reads_before = net_stats.reads;
}

size_t stats_startup_memory(void) { return startup_memory; }

size_t stats_peak_memory(void) {
    stats_note_memory();
    return peak_memory;
}

static bool start(void) {
    startup_memory = mem_used();
    restart_history();
    return true;
}

static void tick(void) {
    totals now = current_totals();
    int64_t previous_us = newest_totals()->at_us;
    if (now.at_us - previous_us < RATE_PERIOD_US) return;
    history[history_at] = now;
    history_at = (history_at + 1) % RATE_SAMPLES;
    if (now.at_us / 1000000 == previous_us / 1000000) return;
    recent_clients[recent_clients_at] = measure_clients();
    recent_clients_at = (recent_clients_at + 1) % PEAK_SECONDS;
}

int64_t stats_hz(void) {
    int64_t hz = settings.hz;
    while (settings.dynamic_hz && hz < MAX_HZ && (int64_t)client_count() / hz > CLIENTS_PER_TICK) hz *= 2;
    return min_i64(hz, MAX_HZ);
}

static void reset(void) {
    exec_stats = (exec_counters){0};
    net_stats = (net_counters){0};
    stats_loop = (loop_counters){0};
    child_latest_fork_us = 0;
    child_stats = (child_counters){0};
    reclaim_finished = 0;
    commands_reset_stats();
    restart_history();
}

const feature stats_feature = {.start = start, .tick = tick, .reset_stats = reset};
