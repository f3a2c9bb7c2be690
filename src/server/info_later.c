#include "server/info_later.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "client/pubsub.h"
#include "client/tracking.h"
#include "client/watch.h"
#include "cluster/bus.h"
#include "db/keyspace.h"
#include "exec/blocking.h"
#include "exec/client_budget.h"
#include "exec/exec.h"
#include "exec/housekeeping.h"
#include "exec/info_fields.h"
#include "net/net.h"
#include "os/child.h"
#include "persist/snapshots.h"
#include "rdb/payload.h"
#include "repl/fitness.h"
#include "repl/repl.h"
#include "resp/error_tally.h"
#include "server/defragmenter.h"
#include "server/info_commands.h"
#include "server/stats.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"
#include "wire/tls.h"

enum { ACTIVE_WITHIN_MS = 512, SIZE_CLASSES = 65 };

static void add_listener(buf *out, size_t *count, const char *kind, int64_t port) {
    if (!port) return;
    buf_printf(out, "listener%zu:name=%s", (*count)++, kind);
    for (size_t i = 0; i < settings.bind_count; i++) buf_printf(out, ",bind=%s", settings.bind[i]);
    buf_printf(out, "%s,port=%" PRId64 "\r\n", settings.bind_count ? "" : ",bind=*,bind=-::*", port);
}

static void add_supervision(void *out, const char *name, slice value) {
    (void)name;
    info_text(out, "process_supervised", value);
}

static void add_server(buf *out) {
    info_text(out, "monotonic_clock",
              slice_of(clock_shared.has_cycle_counter ? "cycle counter" : "POSIX clock_gettime"));
    config_get(SLICE("supervised"), add_supervision, out);
    info_number(out, "server_time_usec", (uint64_t)clock_wall_us());
    size_t listeners = 0;
    add_listener(out, &listeners, "tcp", settings.port);
    if (*settings.unixsocket) {
        buf name = {0}, value = {0};
        buf_printf(&name, "listener%zu", listeners++);
        buf_printf(&value, "name=unix,bind=%s", settings.unixsocket);
        info_text(out, buf_text(&name), buf_slice(&value));
        buf_free(&name);
        buf_free(&value);
    }
    add_listener(out, &listeners, "tls", tls_settings.port);
}

static void add_clients(buf *out) {
    size_t subscribed = 0, watching = 0, active = 0;
    chain_each (link, client_list()) {
        const client *c = client_in_list(link);
        if (c->flags & CLIENT_CLOSING) continue;
        subscribed += c->subscriptions != NULL;
        watching += c->watches != NULL;
        active += (c->flags & CLIENT_RUNNING) || clock_now() - c->active_at < ACTIVE_WITHIN_MS;
    }
    blocking_census blocked = blocking_count();
    info_number(out, "cluster_connections", bus_count_links().count);
    info_number(out, "maxclients", (uint64_t)settings.maxclients);
    info_number(out, "tracking_clients", tracking_count().clients);
    info_number(out, "pubsub_clients", subscribed);
    info_number(out, "watching_clients", watching);
    info_number(out, "clients_in_timeout_table", blocked.clients_with_deadline);
    info_number(out, "active_clients", active);
    info_number(out, "total_watched_keys", watch_key_count());
    info_number(out, "total_blocking_keys", blocked.keys);
    info_number(out, "total_blocking_keys_on_nokey", blocked.keys_of_groups);
}

static void add_memory(buf *out) {
    stats_clients clients = stats_of_clients();
    info_number(out, "used_memory_peak_time", (uint64_t)stats_peak_time());
    info_number(out, "allocator_muzzy", mem_read_allocator_stats().muzzy);
    info_number(out, "mem_total_replication_buffers", repl_backlog_bytes() + repl_replica_bytes());
    info_number(out, "mem_clients_normal_unshared", clients.normal_bytes);
    info_number(out, "mem_cluster_links", bus_count_links().bytes);
    info_number(out, "lazyfreed_objects", reclaim_finished);
    /* There are no such buffers, and no table is ever half rehashed. */
    buf_add_text(out, "mem_clients_normal_shared:0\r\nmem_replica_full_sync_buffer:0\r\nmem_cluster_slot_migration_"
                      "output_buffer:0\r\n"
                      "mem_cluster_slot_migration_input_buffer:0\r\nmem_cluster_slot_migration_input_buffer_peak:"
                      "0\r\nmem_overhead_db_hashtable_rehashing:0\r\n");
}

static void add_persistence(buf *out) {
    child_progress progress = child_read_progress();
    info_number(out, "async_loading", 0); /* no load serves clients */
    info_number(out, "current_cow_peak", progress.copied_bytes);
    info_number(out, "current_cow_size", progress.copied_bytes);
    info_number(out, "current_cow_size_age",
                progress.measured_at_us ? (uint64_t)(clock_monotonic_us() - progress.measured_at_us) / 1000000 : 0);
    info_fraction(out, "current_fork_perc",
                  progress.keys ? 100.0 * (double)progress.keys_done / (double)progress.keys : 0);
    info_number(out, "current_save_keys_processed", progress.keys_done);
    info_number(out, "current_save_keys_total", progress.keys);
    info_number(out, "rdb_saves", child_stats.started[CHILD_SNAPSHOT] + snapshots_stats.saved_in_foreground);
    info_number(out, "rdb_saves_consecutive_failures", child_stats.failed_in_a_row[CHILD_SNAPSHOT]);
    info_number(out, "rdb_last_load_keys_expired", snapshots_stats.last_expired_keys);
    info_number(out, "rdb_last_load_keys_loaded", snapshots_stats.last_loaded_keys);
    buf_add_text(out, "module_fork_in_progress:0\r\nmodule_fork_last_cow_size:0\r\n"); /* 5.0's modules cannot fork */
    info_number(out, "aof_rewrites", child_stats.started[CHILD_REWRITE]);
    info_number(out, "aof_rewrites_consecutive_failures", child_stats.failed_in_a_row[CHILD_REWRITE]);
}

static void add_stats(buf *out) {
    tracking_census tracked = tracking_count();
    stats_rates rates = stats_recent_rates();
    info_fraction(out, "instantaneous_input_repl_kbps", rates.of[RATE_REPLICATION_INPUT] / 1024);
    info_fraction(out, "instantaneous_output_repl_kbps", rates.of[RATE_REPLICATION_OUTPUT] / 1024);
    const housekeeping_counters *upkeep = &housekeeping_stats;
    uint64_t full_ms = upkeep->full_since ? (uint64_t)max_i64(clock_now() - upkeep->full_since, 0) : 0;
    info_number(out, "expired_keys_active", upkeep->expired);
    info_number(out, "expire_cycle_cpu_milliseconds", clock_ticks_to_us(upkeep->expiry_ticks) / 1000);
    info_number(out, "total_eviction_exceeded_time", upkeep->full_ms + full_ms);
    info_number(out, "current_eviction_exceeded_time", full_ms);
    info_number(out, "total_forks",
                child_stats.started[CHILD_SNAPSHOT] + child_stats.started[CHILD_REWRITE] +
                    child_stats.started[CHILD_TRANSFER]);
    info_number(out, "total_active_defrag_time", (uint64_t)defragmenter_total_ms());
    info_number(out, "current_active_defrag_time", (uint64_t)defragmenter_current_ms());
    info_number(out, "unexpected_error_replies", fitness_failure_count());
    info_number(out, "dump_payload_sanitizations", payloads_read);
    info_number(out, "reply_buffer_shrinks", net_stats.reply_room_trims);
    info_number(out, "reply_buffer_expands", reply_growths);
    info_number(out, "evicted_clients", client_budget_evictions);
    info_number(out, "pubsubshard_channels", pubsub_topic_count(BY_SHARD));
    info_number(out, "tracking_total_keys", tracked.keys);
    info_number(out, "tracking_total_items", tracked.items);
    info_number(out, "tracking_total_prefixes", tracked.prefixes);
    info_number(out, "total_reads_processed", net_stats.reads);
    info_number(out, "total_writes_processed", net_stats.writes);
    info_number(out, "client_query_buffer_limit_disconnections", net_stats.input_limit_closings);
    info_number(out, "client_output_buffer_limit_disconnections", net_stats.output_limit_closings);
    info_number(out, "eventloop_cycles", stats_loop.turns);
    info_number(out, "eventloop_duration_sum", clock_ticks_to_us(stats_loop.busy_ticks));
    double turns = rates.of[RATE_TURNS];
    info_number(out, "instantaneous_eventloop_cycles_per_sec", (uint64_t)turns);
    info_number(out, "instantaneous_eventloop_duration_usec",
                turns > 0 ? clock_ticks_to_us((uint64_t)(rates.of[RATE_BUSY_TICKS] / turns)) : 0);
    info_number(out, "eventloop_cycles_with_clients_processing", stats_loop.turns_with_input);
    info_number(out, "total_client_processing_events", net_stats.reads);
    info_number(out, "avg_pipeline_length_sum", exec_stats.commands);
    info_number(out, "avg_pipeline_length_cnt", net_stats.reads);
    info_fraction(out, "avg_pipeline_length", (double)exec_stats.commands / (double)max_size(net_stats.reads, 1));
    info_add_command_totals(out);
}

static void add_cpu(buf *out) { info_cpu_times(out, RUSAGE_THREAD, "_main_thread"); }

/* Bytes or elements. */
static size_t size_of(const object *o) {
    if (o->type == TYPE_STRING) return object_string(o).len;
    if (o->type == TYPE_LIST) return list_count(object_value(o));
    if (o->type == TYPE_SET) return set_count(object_value(o));
    return o->type == TYPE_ZSET ? zset_count(object_value(o)) : hash_count(object_value(o));
}

/* Class 0 is for the size 0, and class n for those from 2^(n-1) up. */
static void add_distribution(buf *out, int db, const char *name, const size_t *keys_in_class) {
    size_t start = out->len;
    for (unsigned n = 0; n < SIZE_CLASSES; n++) {
        if (!keys_in_class[n]) continue;
        if (out->len == start) {
            buf_printf(out, "db%d_distrib_%s:", db, name);
        } else {
            buf_add_char(out, ',');
        }
        unsigned power = n ? n - 1 : 0;
        buf_printf(out, "%u%.*s=%zu", n ? 1U << power % 10 : 0, power >= 10, &" KMGTPE"[power / 10], keys_in_class[n]);
    }
    if (out->len > start) buf_add_text(out, "\r\n");
}

/* Counted on request, so that no write pays for it. It takes as long as KEYS. */
static void add_keysizes(buf *out) {
    static const char *const names[] = {[TYPE_STRING] = "strings_sizes",
                                        [TYPE_LIST] = "lists_items",
                                        [TYPE_SET] = "sets_items",
                                        [TYPE_ZSET] = "zsets_items",
                                        [TYPE_HASH] = "hashes_items"};
    for (int i = 0; i < live_keyspace.count; i++) {
        size_t keys[countof(names)][SIZE_CLASSES] = {0};
        key_iterator it = {0};
        for (const object *o; (o = db_next(live_db(i), &it));) {
            if (o->type >= countof(names)) continue;
            size_t size = size_of(o);
            keys[o->type][size ? 64 - __builtin_clzll(size) : 0]++;
        }
        for (size_t type = 0; type < countof(names); type++) add_distribution(out, i, names[type], keys[type]);
    }
}

static void reset_stats(void) {
    client_budget_evictions = 0;
    error_tally_reset();
    payloads_read = reply_growths = snapshots_stats.saved_in_foreground = 0;
}

const feature later_info_feature = {
    INFO_PARTS(LATER_INFO_PART("Server", add_server), LATER_INFO_PART("Clients", add_clients),
               LATER_INFO_PART("Memory", add_memory), LATER_INFO_PART("Persistence", add_persistence),
               LATER_INFO_PART("Stats", add_stats), LATER_INFO_PART("CPU", add_cpu),
               LATER_INFO_PART("Errorstats", info_add_errorstats),
               {"Latencystats", info_add_latencystats, .on_request = true, .is_later = true},
               {"Keysizes", add_keysizes, .is_later = true, .is_slow = true}),
    .reset_stats = reset_stats,
};
