#include "metrics/figures.h"

#include <stdio.h>

#include "config/source.h"
#include "db/keyspace.h"
#include "metrics/text.h"

static const struct {
    const char *field, *name;
    const char *true_word; /* for a field that is no number: the value that counts as 1 */
} figures[] = {
    {"uptime_in_seconds", "uptime_seconds", NULL},
    {"connected_clients", "connected_clients", NULL},
    {"blocked_clients", "blocked_clients", NULL},
    {"maxclients", "max_clients", NULL},
    {"used_memory", "memory_used_bytes", NULL},
    {"used_memory_rss", "memory_resident_bytes", NULL},
    {"maxmemory", "memory_max_bytes", NULL},
    {"used_cpu_sys", "cpu_system_seconds_total", NULL},
    {"used_cpu_user", "cpu_user_seconds_total", NULL},
    {"total_connections_received", "connections_total", NULL},
    {"rejected_connections", "rejected_connections_total", NULL},
    {"total_commands_processed", "commands_total", NULL},
    {"total_error_replies", "error_replies_total", NULL},
    {"total_net_input_bytes", "net_input_bytes_total", NULL},
    {"total_net_output_bytes", "net_output_bytes_total", NULL},
    {"keyspace_hits", "keyspace_hits_total", NULL},
    {"keyspace_misses", "keyspace_misses_total", NULL},
    {"expired_keys", "expired_keys_total", NULL},
    {"evicted_keys", "evicted_keys_total", NULL},
    {"loading", "loading", NULL},
    {"rdb_changes_since_last_save", "rdb_unsaved_changes", NULL},
    {"rdb_last_save_time", "rdb_last_save_timestamp_seconds", NULL},
    {"rdb_last_bgsave_status", "rdb_last_save_ok", "ok"},
    {"aof_enabled", "aof_enabled", NULL},
    {"aof_current_size", "aof_size_bytes", NULL},
    {"aof_last_write_status", "aof_last_write_ok", "ok"},
    {"aof_last_bgrewrite_status", "aof_last_rewrite_ok", "ok"},
    {"role", "is_master", "master"},
    {"connected_slaves", "connected_replicas", NULL},
    {"master_repl_offset", "replication_offset_bytes", NULL},
    {"master_link_status", "master_link_up", "up"},
    {"master_last_io_seconds_ago", "master_last_io_seconds", NULL},
    {"replica_fitness", "replica_fit", "fit"},
    {"sync_full", "full_syncs_total", NULL},
    {"confirm_replicas", "confirm_replicas", NULL},
    {"confirm_state", "confirming", "confirming"},
    {"confirmed_offset", "confirmed_offset_bytes", NULL},
    {"confirm_waiting_clients", "confirm_waiting_clients", NULL},
    {"confirm_timeouts", "confirm_timeouts_total", NULL},
    {"stream_lost_undelivered", "stream_lost_undelivered_total", NULL},
    {"stream_lost_pending", "stream_lost_pending_total", NULL},
    {"stream_redelivered", "stream_redelivered_total", NULL},
    {"stream_dead_lettered", "stream_dead_lettered_total", NULL},
    {"stream_full_refusals", "stream_full_refusals_total", NULL},
};

static void add_figure(buf *out, slice field, slice value) {
    for (size_t i = 0; i < countof(figures); i++) {
        if (!slice_is(field, figures[i].field)) continue;
        const char *word = figures[i].true_word;
        char help[128];
        snprintf(help, sizeof help, "%s in INFO%s%s.", figures[i].field, word ? " is " : "", word ? word : "");
        metric_add_heading(out, figures[i].name, help);
        if (word) value = slice_of(slice_is(value, word) ? "1" : "0");
        buf_printf(out, METRIC_PREFIX "%s %.*s\n", figures[i].name, SLICE_ARGS(value));
    }
}

static void add_key_counts(buf *out) {
    metric_add_heading(out, "keys", "Keys in each database that has some.");
    for (int i = 0; i < live_keyspace.count; i++) {
        if (db_size(live_db(i))) buf_printf(out, METRIC_PREFIX "keys{db=\"%d\"} %zu\n", i, db_size(live_db(i)));
    }
}

static bool has_figures(const char *heading) {
    static const char *const headings[] = {"Server", "Clients",     "Memory", "Persistence",
                                           "Stats",  "Replication", "CPU",    "Streams"};
    for (size_t i = 0; i < countof(headings); i++) {
        if (strcmp(heading, headings[i]) == 0) return true;
    }
    return false;
}

void figures_add(buf *out, const feature *f) {
    buf info = {0};
    for (const info_part *part = f->info; part && part->heading; part++) {
        if (has_figures(part->heading)) part->add(&info);
        if (strcmp(part->heading, "Keyspace") == 0) add_key_counts(out);
    }
    line_reader lines = source_lines(buf_slice(&info));
    for (slice line; source_next_line(&lines, &line);) {
        const char *colon = memchr(line.ptr, ':', line.len);
        size_t name_len = colon ? (size_t)(colon - line.ptr) : 0;
        if (colon) add_figure(out, (slice){line.ptr, name_len}, slice_from(line, name_len + 1));
    }
    buf_free(&info);
}
