#include "server/info_sections.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/reclaim.h"
#include "client/pubsub.h"
#include "cmd/keys/migrate.h"
#include "config/compat.h"
#include "config/config.h"
#include "db/defrag.h"
#include "db/keyspace.h"
#include "db/usage.h"
#include "exec/blocking.h"
#include "exec/exec.h"
#include "exec/housekeeping.h"
#include "net/net.h"
#include "os/child.h"
#include "repl/repl.h"
#include "script/script.h"
#include "server/defragmenter.h"
#include "server/footprint.h"
#include "server/host.h"
#include "server/identity.h"

enum { SECONDS_PER_DAY = 24 * 60 * 60 };

static void add_number(buf *out, const char *name, uint64_t value) {
    buf_printf(out, "%s:%" PRIu64 "\r\n", name, value);
}
static void add_fraction(buf *out, const char *name, double value) { buf_printf(out, "%s:%.2f\r\n", name, value); }

/* A path may hold a line break, which must not start a field of its own. */
static void add_text(void *out, const char *name, slice text) {
    buf_printf(out, "%s:", name);
    for (size_t i = 0; i < text.len; i++)
        buf_add_char(out, text.ptr[i] == '\r' || text.ptr[i] == '\n' ? (char)' ' : text.ptr[i]);
    buf_add_text(out, "\r\n");
}

/* Also in the form for people, as NAME_human. */
static void add_excess(buf *out, const char *name, memory_excess excess) {
    buf_printf(out, "%s_ratio:%.2f\r\n%s_bytes:%" PRId64 "\r\n", name, excess.ratio, name, excess.bytes);
}

void info_add_server(buf *out) {
    struct utsname system;
    uname(&system);
    buf_printf(out, "redis_version:%s\r\nredis_git_sha1:00000000\r\nredis_git_dirty:0\r\n", compat_version());
    add_text(out, "redis_build_id", slice_of(identity_build_id()));
    buf_printf(out, "redis_mode:%s\r\nos:%s %s %s\r\n", config_mode_name(), system.sysname, system.release,
               system.machine);
    add_number(out, "arch_bits", sizeof(void *) * CHAR_BIT);
    buf_add_text(out, "multiplexing_api:epoll\r\natomicvar_api:atomic-builtin\r\n");
    buf_printf(out, "gcc_version:%d.%d.%d\r\n", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
    add_number(out, "process_id", (uint64_t)getpid());
    add_text(out, "run_id", slice_of(identity_run_id()));
    add_number(out, "tcp_port", (uint64_t)net_main_port());
    add_number(out, "uptime_in_seconds", (uint64_t)identity_uptime_seconds());
    add_number(out, "uptime_in_days", (uint64_t)identity_uptime_seconds() / SECONDS_PER_DAY);
    add_number(out, "hz", (uint64_t)stats_hz());
    add_number(out, "configured_hz", (uint64_t)settings.hz);
    add_number(out, "lru_clock", usage_clock());
    add_text(out, "executable", slice_of(identity_executable()));
    add_text(out, "config_file", slice_of(config_file_path()));
    buf_add_text(out, "server_name:freshet\r\nfreshet_version:" FRESHET_VERSION "\r\n");
}

void info_add_clients(buf *out) {
    stats_clients clients = stats_of_clients();
    add_number(out, "connected_clients", client_count() - clients.replica_count);
    add_number(out, "client_recent_max_input_buffer", clients.largest_input);
    add_number(out, "client_recent_max_output_buffer", clients.largest_output);
    add_number(out, "blocked_clients", blocking_client_count());
}

static void add_policy(void *out, const char *name, slice value) {
    (void)name;
    add_text(out, "maxmemory_policy", value);
}

void info_add_memory(buf *out) {
    footprint f = footprint_measure();
    info_add_size(out, "used_memory", f.used);
    info_add_size(out, "used_memory_rss", f.resident);
    info_add_size(out, "used_memory_peak", f.peak);
    buf_printf(out, "used_memory_peak_perc:%.2f%%\r\n", f.peak_percent);
    add_number(out, "used_memory_overhead", f.overhead);
    add_number(out, "used_memory_startup", f.startup);
    add_number(out, "used_memory_dataset", f.dataset);
    buf_printf(out, "used_memory_dataset_perc:%.2f%%\r\n", f.dataset_percent);
    add_number(out, "allocator_allocated", f.allocator.allocated);
    add_number(out, "allocator_active", f.allocator.active);
    add_number(out, "allocator_resident", f.allocator.resident);
    info_add_size(out, "total_system_memory", host_memory_bytes());
    info_add_size(out, "used_memory_lua", script_memory());
    info_add_size(out, "used_memory_scripts", f.scripts);
    add_number(out, "number_of_cached_scripts", script_cache_count());
    info_add_size(out, "maxmemory", (uint64_t)settings.maxmemory);
    config_get(SLICE("maxmemory-policy"), add_policy, out);
    add_excess(out, "allocator_frag", f.allocator_fragmentation);
    add_excess(out, "allocator_rss", f.allocator_resident);
    add_excess(out, "rss_overhead", f.outside_allocator);
    add_excess(out, "mem_fragmentation", f.fragmentation);
    add_number(out, "mem_not_counted_for_evict", features_exempt_memory());
    add_number(out, "mem_replication_backlog", f.backlog);
    add_number(out, "mem_clients_slaves", f.clients.replica_bytes);
    add_number(out, "mem_clients_normal", f.clients.normal_bytes);
    add_number(out, "mem_aof_buffer", f.aof_buffer);
    add_text(out, "mem_allocator", slice_of(mem_allocator_name()));
    add_number(out, "active_defrag_running", (uint64_t)defragmenter_effort());
    add_number(out, "lazyfree_pending_objects", reclaim_pending());
}

/* The share of keys with an expiry that are past it and still in memory. */
static double stale_percent(void) {
    double stale = 0, total = 0;
    for (int i = 0; i < live_keyspace.count; i++) {
        stale += db_stale_count(live_db(i));
        total += (double)(db_volatile_count(live_db(i)) - db_local_expiry_count(live_db(i)));
    }
    return total > 0 ? 100 * stale / total : 0;
}

static size_t locally_expiring_keys(void) {
    size_t count = 0;
    for (int i = 0; i < live_keyspace.count; i++) count += db_local_expiry_count(live_db(i));
    return count;
}

void info_add_stats(buf *out) {
    stats_rates rates = stats_recent_rates();
    add_number(out, "total_connections_received", net_stats.connections);
    add_number(out, "total_commands_processed", exec_stats.commands);
    add_number(out, "instantaneous_ops_per_sec", (uint64_t)rates.commands);
    add_number(out, "total_net_input_bytes", net_stats.input_bytes);
    add_number(out, "total_net_output_bytes", net_stats.output_bytes);
    add_fraction(out, "instantaneous_input_kbps", rates.input_bytes / 1024);
    add_fraction(out, "instantaneous_output_kbps", rates.output_bytes / 1024);
    add_number(out, "rejected_connections", net_stats.rejected_connections);
    repl_stats_info(out);
    add_number(out, "expired_keys", db_stats.expired);
    add_fraction(out, "expired_stale_perc", stale_percent());
    add_number(out, "expired_time_cap_reached_count", housekeeping_expiry_overruns);
    add_number(out, "evicted_keys", db_stats.evicted);
    add_number(out, "keyspace_hits", db_stats.hits);
    add_number(out, "keyspace_misses", db_stats.misses);
    add_number(out, "pubsub_channels", pubsub_topic_count(BY_CHANNEL));
    add_number(out, "pubsub_patterns", pubsub_pattern_count());
    add_number(out, "latest_fork_usec", (uint64_t)child_latest_fork_us);
    add_number(out, "migrate_cached_sockets", migrate_cached_sockets());
    add_number(out, "slave_expires_tracked_keys", locally_expiring_keys());
    add_number(out, "active_defrag_hits", mem_relocations.moved);
    add_number(out, "active_defrag_misses", mem_relocations.left);
    add_number(out, "active_defrag_key_hits", defrag_keys.moved);
    add_number(out, "active_defrag_key_misses", defrag_keys.left);
    add_number(out, "expired_subkeys", db_stats.expired_fields);
    add_number(out, "expired_subkeys_active", db_stats.actively_expired_fields);
}

static void add_cpu_times(buf *out, int whose, const char *suffix) {
    struct rusage usage;
    getrusage(whose, &usage);
    buf_printf(out, "used_cpu_sys%s:%ld.%06ld\r\n", suffix, (long)usage.ru_stime.tv_sec, (long)usage.ru_stime.tv_usec);
    buf_printf(out, "used_cpu_user%s:%ld.%06ld\r\n", suffix, (long)usage.ru_utime.tv_sec, (long)usage.ru_utime.tv_usec);
}

void info_add_cpu(buf *out) {
    add_cpu_times(out, RUSAGE_SELF, "");
    add_cpu_times(out, RUSAGE_CHILDREN, "_children");
}

void info_add_commandstats(buf *out) {
    for (size_t i = 0; i < command_count(); i++) {
        const command *cmd = command_at(i);
        uint64_t calls = cmd->calls, ticks = cmd->ticks;
        for (size_t sub = 0; sub < cmd->subcommand_count; sub++) {
            calls += cmd->subcommands[sub].calls;
            ticks += cmd->subcommands[sub].ticks;
        }
        if (calls == 0 || (cmd->spec.flags & CMD_UNLISTED)) continue;
        uint64_t us = clock_ticks_to_us(ticks);
        buf_printf(out, "cmdstat_%s:calls=%" PRIu64 ",usec=%" PRIu64 ",usec_per_call=%.2f\r\n", cmd->spec.name, calls,
                   us, (double)us / (double)calls);
    }
}

void info_add_keyspace(buf *out) {
    for (int i = 0; i < live_keyspace.count; i++) {
        const database *db = live_db(i);
        if (db_size(db) == 0) continue;
        buf_printf(out, "db%d:keys=%zu,expires=%zu,avg_ttl=%" PRId64, i, db_size(db), db_volatile_count(db),
                   db_average_ttl(db));
        if (db_hashes_with_expiries(db) || compat_at_least(COMPAT_7_4))
            buf_printf(out, ",subexpiry=%zu", db_hashes_with_expiries(db));
        buf_add_text(out, "\r\n");
    }
}
