/* SLOWLOG, LATENCY and MONITOR. */
#include <inttypes.h>
#include <math.h>

#include "client/latency.h"
#include "client/monitor.h"
#include "client/slowlog.h"
#include "cmd/admin/admin.h"

enum { USUAL_SLOWLOG_COUNT = 10, GRAPH_ROWS = 4, GRAPH_COLUMNS = 80 };

static void slowlog_get(call *c) {
    int64_t wanted = USUAL_SLOWLOG_COUNT;
    if (c->argc == 3 && !arg_int(c, 2, &wanted)) return;
    size_t count = min_size((size_t)wanted, slowlog_length()); /* so a negative count means all */
    reply_array(c->reply, count);
    for (const slowlog_entry *entry = NULL; count > 0; count--) {
        entry = slowlog_next(entry);
        reply_array(c->reply, 6);
        reply_int(c->reply, (int64_t)entry->id);
        reply_int(c->reply, entry->at_seconds);
        reply_int(c->reply, entry->duration_us);
        reply_array(c->reply, entry->argc);
        for (size_t i = 0; i < entry->argc; i++) reply_bulk(c->reply, entry->argv[i]);
        reply_text(c->reply, entry->address);
        reply_text(c->reply, entry->client_name ? entry->client_name : "");
    }
}

static void slowlog_len(call *c) { reply_int(c->reply, (int64_t)slowlog_length()); }

static void slowlog_reset_command(call *c) {
    slowlog_reset();
    reply_ok(c->reply);
}

static void reply_sample(reply *r, latency_sample sample) {
    reply_int(r, sample.at_seconds);
    reply_int(r, sample.duration_ms);
}

static void latency_latest(call *c) {
    reply_array(c->reply, latency_series_count());
    for (size_t i = 0; i < latency_series_count(); i++) {
        const latency_series *series = latency_series_at(i);
        reply_array(c->reply, 4);
        reply_text(c->reply, series->event);
        reply_sample(c->reply, series->samples[series->count - 1]);
        reply_int(c->reply, series->worst_ms);
    }
}

static void latency_history(call *c) {
    const latency_series *series = latency_find(c->argv[2]);
    reply_array(c->reply, series ? series->count : 0);
    for (size_t i = 0; series && i < series->count; i++) {
        reply_array(c->reply, 2);
        reply_sample(c->reply, series->samples[i]);
    }
}

static void latency_reset_command(call *c) {
    int64_t forgotten = 0;
    for (size_t at = 2; at < c->argc; at++) forgotten += latency_reset(c->argv[at]);
    while (c->argc == 2 && latency_series_count() > 0)
        forgotten += latency_reset(slice_of(latency_series_at(0)->event));
    reply_int(c->reply, forgotten);
}

typedef struct {
    int64_t low, high, mean;
} latency_summary;

static latency_summary summarize(const latency_series *series) {
    latency_summary summary = {.low = INT64_MAX};
    for (size_t i = 0; i < series->count; i++) {
        summary.low = min_i64(summary.low, series->samples[i].duration_ms);
        summary.high = max_i64(summary.high, series->samples[i].duration_ms);
        summary.mean += series->samples[i].duration_ms;
    }
    summary.mean /= max_i64((int64_t)series->count, 1);
    return summary;
}

static void latency_graph(call *c) {
    const latency_series *series = latency_find(c->argv[2]);
    if (!series) {
        call_failf(c, "ERR No samples available for event '%.*s'", SLICE_ARGS(c->argv[2]));
        return;
    }
    latency_summary summary = summarize(series);
    buf graph = {0};
    buf_printf(&graph, "%s - high %" PRId64 " ms, low %" PRId64 " ms (all time high %" PRId64 " ms)\n", series->event,
               summary.high, summary.low, series->worst_ms);
    for (size_t column = 0; column < GRAPH_COLUMNS; column++) buf_add_char(&graph, '-');
    size_t first = series->count - min_size(series->count, GRAPH_COLUMNS);
    for (int64_t row = GRAPH_ROWS - 1; row >= 0; row--) {
        buf_add_char(&graph, '\n');
        for (size_t i = first; i < series->count; i++) {
            buf_add_char(&graph, series->samples[i].duration_ms * GRAPH_ROWS > summary.high * row ? '#' : ' ');
        }
    }
    buf_printf(&graph, "\nA column for each spike, from %" PRId64 " seconds ago to %" PRId64 " seconds ago.\n",
               c->now / 1000 - series->samples[first].at_seconds,
               c->now / 1000 - series->samples[series->count - 1].at_seconds);
    reply_verbatim(c->reply, buf_slice(&graph));
    buf_free(&graph);
}

static const char *advice_for(const char *event) {
    static const struct {
        const char *part, *advice;
    } causes[] = {
        {"fast-command", "Commands that take constant time were slow: the machine is short of CPU, or is swapping."},
        {"command", "SLOWLOG GET shows which commands were slow. Ask for less at a time, with SCAN or COUNT."},
        {"fork", "Forking takes longer the more memory is in use. Save less often, or on a replica."},
        {"aof", "The disk is slow. See appendfsync and no-appendfsync-on-rewrite, and what else writes to that disk."},
        {"expire", "Many keys expire at the same moment. Spread their times."},
        {"evict", "Much had to be evicted at once. Raise maxmemory, or lower it in small steps."}};
    for (size_t i = 0; i < countof(causes); i++) {
        if (strstr(event, causes[i].part)) return causes[i].advice;
    }
    return "Check the load of the machine and its disk.";
}

static void latency_doctor(call *c) {
    buf report = {0};
    for (size_t i = 0; i < latency_series_count(); i++) {
        const latency_series *series = latency_series_at(i);
        buf_printf(&report,
                   "%zu. %s: %zu latency spikes (average %" PRId64 "ms). Worst all time event %" PRId64 "ms.\n   %s\n",
                   i + 1, series->event, series->count, summarize(series).mean, series->worst_ms,
                   advice_for(series->event));
    }
    if (report.len == 0) {
        buf_add_text(
            &report,
            settings.latency_monitor_threshold
                ? "No latency spike was observed.\n"
                : "Latency monitoring is disabled. CONFIG SET latency-monitor-threshold <milliseconds> turns it on.\n");
    }
    reply_verbatim(c->reply, buf_slice(&report));
    buf_free(&report);
}

/* How many runs took at most 1, 2, 4 ... microseconds, leaving out the steps that add none. */
static void reply_histogram(reply *r, const duration_counts *durations) {
    uint64_t total = durations_within(durations, INFINITY), shown = 0;
    reply_map(r, 2);
    reply_text(r, "calls");
    reply_int(r, (int64_t)total);
    reply_text(r, "histogram_usec");
    reply_opening steps = reply_open(r, SHAPE_MAP, 1);
    size_t count = 0;
    for (int64_t us = 1; shown < total; us *= 2) {
        uint64_t within = durations_within(durations, (double)us);
        if (within == shown) continue;
        shown = within;
        reply_int(r, us);
        reply_int(r, (int64_t)shown);
        count++;
    }
    reply_close(r, steps, count);
}

/* With its subcommands. Returns how many have run. */
static size_t reply_histograms(reply *r, const command *cmd) {
    size_t count = 0;
    for (const command *row = cmd; cmd && row <= cmd + cmd->subcommand_count; row++) {
        duration_counts durations;
        if (!command_durations(row, &durations)) continue;
        reply_text(r, row->full_name);
        reply_histogram(r, &durations);
        count++;
    }
    return count;
}

static void latency_histogram(call *c) {
    reply_opening commands = reply_open(c->reply, SHAPE_MAP, 1);
    size_t count = 0;
    for (size_t i = 0; c->argc == 2 && i < command_count(); i++) count += reply_histograms(c->reply, command_at(i));
    for (size_t at = 2; at < c->argc; at++) count += reply_histograms(c->reply, command_find_full(c->argv[at]));
    reply_close(c->reply, commands, count);
}

static void monitor_command(call *c) {
    bool is_fed_already = c->client->flags & (CLIENT_MONITOR | CLIENT_REPLICA | CLIENT_REPLAY);
    if (!is_fed_already) monitor_add(c->client);
    if (!is_fed_already || c->nested) reply_ok(c->reply); /* EXEC has promised a reply for each command */
}

enum { SLOWLOG_FLAGS = CMD_ADMIN | CMD_RANDOM | CMD_LATER_WITHOUT_DATA };
static const command_spec slowlog_subcommands[] = {
    {"get", slowlog_get, -2, SLOWLOG_FLAGS, "2.2.12", "@admin @slow @dangerous", NO_KEYS, .most_words = 3,
     .help = "[count] -- The newest entries: id, time, microseconds, command, address, name."},
    {"len", slowlog_len, 2, SLOWLOG_FLAGS, "2.2.12", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- The number of entries."},
    {"reset", slowlog_reset_command, 2, SLOWLOG_FLAGS, "2.2.12", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- Forget all entries."},
    {"help", call_reply_help, 2, SLOWLOG_FLAGS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

enum { LATENCY_FLAGS = CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE };
static const command_spec latency_subcommands[] = {
    {"doctor", latency_doctor, 2, LATENCY_FLAGS, "2.8.13", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- A report on the spikes, with advice."},
    {"graph", latency_graph, 3, LATENCY_FLAGS, "2.8.13", "@admin @slow @dangerous", NO_KEYS,
     .help = "<event> -- A chart of the event's spikes."},
    {"histogram", latency_histogram, -2, LATENCY_FLAGS, "7.0.0", "@admin @slow @dangerous", NO_KEYS,
     .help = "[command ...] -- How long the runs of these commands, or of all, have taken."},
    {"history", latency_history, 3, LATENCY_FLAGS, "2.8.13", "@admin @slow @dangerous", NO_KEYS,
     .help = "<event> -- Time and milliseconds of the event's spikes."},
    {"latest", latency_latest, 2, LATENCY_FLAGS, "2.8.13", "@admin @slow @dangerous", NO_KEYS,
     .help = "-- The latest and the worst spike of each event."},
    {"reset", latency_reset_command, -2, LATENCY_FLAGS, "2.8.13", "@admin @slow @dangerous", NO_KEYS,
     .help = "[event ...] -- Forget these events, or all."},
    {"help", call_reply_help, -2, LATENCY_FLAGS, "2.8.13", "@slow", NO_KEYS},
    {0},
};

const command_spec diagnostic_commands[] = {
    {"slowlog", NULL, -2, SLOWLOG_FLAGS, "2.2.12", "@slow", NO_KEYS, .subcommands = slowlog_subcommands},
    {"latency", NULL, -2, LATENCY_FLAGS, "2.8.13", "@slow", NO_KEYS, .subcommands = latency_subcommands},
    {"monitor", monitor_command, 1, CMD_ADMIN | CMD_NOSCRIPT | CMD_LATER_WITHOUT_DATA, "1.0.0",
     "@admin @slow @dangerous", NO_KEYS},
    {0},
};
