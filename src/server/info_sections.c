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
#include "exec/info_fields.h"
#include "exec/pause.h"
#include "net/net.h"
#include "os/child.h"
#include "os/memory_limit.h"
#include "repl/repl.h"
#include "script/script.h"
#include "server/defragmenter.h"
#include "server/footprint.h"
#include "server/host.h"
#include "server/identity.h"

enum { SECONDS_PER_DAY = 24 * 60 * 60 };

static void add_excess(buf *out, const char *name, memory_excess excess) {
    buf_printf(out, "%s_ratio:%.2f\r\n%s_bytes:%" PRId64 "\r\n", name, excess.ratio, name, excess.bytes);
}

void info_add_server(buf *out) {
    struct utsname system;
    uname(&system);
    buf_printf(out, "redis_version:%s\r\nredis_git_sha1:00000000\r\nredis_git_dirty:0\r\n", compat_version());
    info_text(out, "redis_build_id", slice_of(identity_build_id()));
    buf_printf(out, "redis_mode:%s\r\nos:%s %s %s\r\n", config_mode_name(), system.sysname, system.release,
               system.machine);
    info_number(out, "arch_bits", sizeof(void *) * CHAR_BIT);
    buf_add_text(out, "multiplexing_api:epoll\r\natomicvar_api:atomic-builtin\r\n");
    buf_printf(out, "gcc_version:%d.%d.%d\r\n", __GNUC__, __GNUC_MINOR__, __GNUC_PATCHLEVEL__);
    info_number(out, "process_id", (uint64_t)getpid());
    info_text(out, "run_id", slice_of(identity_run_id()));
    info_number(out, "tcp_port", (uint64_t)net_main_port());
    info_number(out, "uptime_in_seconds", (uint64_t)identity_uptime_seconds());
    info_number(out, "uptime_in_days", (uint64_t)identity_uptime_seconds() / SECONDS_PER_DAY);
    info_number(out, "hz", (uint64_t)stats_hz());
    info_number(out, "configured_hz", (uint64_t)settings.hz);
    info_number(out, "lru_clock", usage_clock());
    info_text(out, "executable", slice_of(identity_executable()));
    info_text(out, "config_file", slice_of(config_file_path()));
    buf_add_text(out, "server_name:freshet\r\nfreshet_version:" FRESHET_VERSION "\r\n");
}

static size_t postponed_client_count(void) {
    size_t count = 0;
    if (!pause_is_on()) return 0;
    chain_each (link, client_list()) count += (client_in_list(link)->flags & CLIENT_POSTPONED) != 0;
    return count;
}

void info_add_clients(buf *out) {
    stats_clients clients = stats_of_clients();
    info_number(out, "connected_clients", client_count() - clients.replica_count);
    info_number(out, "client_recent_max_input_buffer", clients.largest_input);
    info_number(out, "client_recent_max_output_buffer", clients.largest_output);
    info_number(out, "blocked_clients", blocking_client_count() + postponed_client_count());
}

static void add_policy(void *out, const char *name, slice value) {
    (void)name;
    info_text(out, "maxmemory_policy", value);
}

void info_add_memory(buf *out) {
    footprint f = footprint_measure();
    info_size(out, "used_memory", f.used);
    info_size(out, "used_memory_rss", f.resident);
    info_size(out, "used_memory_peak", f.peak);
    buf_printf(out, "used_memory_peak_perc:%.2f%%\r\n", f.peak_percent);
    info_number(out, "used_memory_overhead", f.overhead);
    info_number(out, "used_memory_startup", f.startup);
    info_number(out, "used_memory_dataset", f.dataset);
    buf_printf(out, "used_memory_dataset_perc:%.2f%%\r\n", f.dataset_percent);
    info_number(out, "allocator_allocated", f.allocator.allocated);
    info_number(out, "allocator_active", f.allocator.active);
    info_number(out, "allocator_resident", f.allocator.resident);
    info_size(out, "total_system_memory", memory_installed());
    info_size(out, "used_memory_lua", script_memory());
    info_size(out, "used_memory_scripts", f.scripts);
    info_number(out, "number_of_cached_scripts", script_cache_count());
    info_size(out, "maxmemory", (uint64_t)settings.maxmemory);
    config_get(SLICE("maxmemory-policy"), add_policy, out);
    add_excess(out, "allocator_frag", f.allocator_fragmentation);
    add_excess(out, "allocator_rss", f.allocator_resident);
    add_excess(out, "rss_overhead", f.outside_allocator);
    add_excess(out, "mem_fragmentation", f.fragmentation);
    info_number(out, "mem_not_counted_for_evict", features_exempt_memory());
    info_number(out, "mem_replication_backlog", f.backlog);
    info_number(out, "mem_clients_slaves", f.clients.replica_bytes);
    info_number(out, "mem_clients_normal", f.clients.normal_bytes);
    info_number(out, "mem_aof_buffer", f.aof_buffer);
    info_text(out, "mem_allocator", slice_of(mem_allocator_name()));
    info_number(out, "active_defrag_running", (uint64_t)defragmenter_effort());
    info_number(out, "lazyfree_pending_objects", reclaim_pending());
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
    info_number(out, "total_connections_received", net_stats.connections);
    info_number(out, "total_commands_processed", exec_stats.commands);
    info_number(out, "instantaneous_ops_per_sec", (uint64_t)rates.of[RATE_COMMANDS]);
    info_number(out, "total_net_input_bytes", net_stats.input_bytes);
    info_number(out, "total_net_output_bytes", net_stats.output_bytes);
    info_fraction(out, "instantaneous_input_kbps", rates.of[RATE_INPUT] / 1024);
    info_fraction(out, "instantaneous_output_kbps", rates.of[RATE_OUTPUT] / 1024);
    info_number(out, "rejected_connections", net_stats.rejected_connections);
    repl_stats_info(out);
    info_number(out, "expired_keys", db_stats.expired);
    info_fraction(out, "expired_stale_perc", stale_percent());
    info_number(out, "expired_time_cap_reached_count", housekeeping_stats.expiry_overruns);
    info_number(out, "evicted_keys", db_stats.evicted);
    info_number(out, "keyspace_hits", db_stats.hits);
    info_number(out, "keyspace_misses", db_stats.misses);
    info_number(out, "pubsub_channels", pubsub_topic_count(BY_CHANNEL));
    info_number(out, "pubsub_patterns", pubsub_pattern_count());
    info_number(out, "latest_fork_usec", (uint64_t)child_latest_fork_us);
    info_number(out, "migrate_cached_sockets", migrate_cached_sockets());
    info_number(out, "slave_expires_tracked_keys", locally_expiring_keys());
    info_number(out, "active_defrag_hits", mem_relocations.moved);
    info_number(out, "active_defrag_misses", mem_relocations.left);
    info_number(out, "active_defrag_key_hits", defrag_keys.moved);
    info_number(out, "active_defrag_key_misses", defrag_keys.left);
    info_number(out, "expired_subkeys", db_stats.expired_fields);
    info_number(out, "expired_subkeys_active", db_stats.actively_expired_fields);
}

void info_add_cpu(buf *out) {
    info_cpu_times(out, RUSAGE_SELF, "");
    info_cpu_times(out, RUSAGE_CHILDREN, "_children");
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
