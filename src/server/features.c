#include "server/features.h"

#include "base/log.h"
#include "base/rehearsal.h"
#include "broker/backlog.h"
#include "broker/broker.h"
#include "cluster/cluster.h"
#include "cmd/access/family.h"
#include "cmd/admin/admin.h"
#include "cmd/clients/family.h"
#include "cmd/collections/family.h"
#include "cmd/geo/family.h"
#include "cmd/keys/family.h"
#include "cmd/streams/family.h"
#include "cmd/strings/family.h"
#include "db/keyspace.h"
#include "exec/due_work.h"
#include "exec/headroom.h"
#include "exec/housekeeping.h"
#include "metrics/metrics.h"
#include "module/module.h"
#include "net/net.h"
#include "os/child.h"
#include "persist/persist.h"
#include "rdb/snapshot.h"
#include "repl/confirm/confirm.h"
#include "repl/repl.h"
#include "script/script.h"
#include "sentinel/config_file.h"
#include "sentinel/process.h"
#include "server/announce.h"
#include "server/commands.h"
#include "server/crash.h"
#include "server/defragmenter.h"
#include "server/host.h"
#include "server/identity.h"
#include "server/info_commands.h"
#include "server/info_later.h"
#include "server/info_sections.h"
#include "server/service.h"
#include "server/shutdown.h"
#include "server/stats.h"

static void set_up_process(void) { child_on_start(identity_set_title); }

static bool start_process(void) {
    service_detach();
    log_set_role(*settings.master_host ? 'S' : 'M');
    if (settings.sentinel_mode) log_set_role('X');
    crash_setup();
    if (!rehearsing) shutdown_catch_signals();
    host_prepare();
    return true;
}

static const feature process_feature = {
    COMMAND_TABLES(info_commands, shutdown_commands),
    .settings = shutdown_settings,
    INFO_PARTS(INFO_PART("Server", info_add_server), INFO_PART("Server", shutdown_add_info),
               INFO_PART("Clients", info_add_clients), INFO_PART("Stats", info_add_stats),
               INFO_PART("CPU", info_add_cpu)),
    .setup = set_up_process,
    .start = start_process,
    .end_turn = host_end_turn,
    .tick = watchdog_reset,
};

static void set_up_keyspace(void) {
    rdb_set_script_cache((rdb_script_cache){.add = script_cache_add, .each = script_cache_each});
}

static bool start_keyspace(void) {
    keyspace_setup();
    return true;
}

static void reset_keyspace_stats(void) { db_stats = (db_counters){0}; }

static const feature keyspace_feature = {
    COMMAND_TABLES(config_commands, debug_commands, memory_commands),
    INFO_PARTS(INFO_PART("Memory", info_add_memory), {"Commandstats", info_add_commandstats, .on_request = true},
               INFO_PART("Keyspace", info_add_keyspace)),
    .setup = set_up_keyspace,
    .start = start_keyspace,
    .reset_stats = reset_keyspace_stats,
};

static bool announce_process(void) {
    service_write_pid_file();
    if (!rehearsing) {
        identity_set_title(NULL);
        announce_running();
        log_warning("Server initialized");
    }
    host_warn_of_kernel_settings();
    return true;
}

static void withdraw_process(void) {
    if (*settings.pidfile) log_notice("Removing the pid file.");
    service_remove_pid_file();
}

static const feature announcement_feature = {.start = announce_process, .stop = withdraw_process};

static const feature loading_feature = {.start = persist_load};

/* Launchers rely on the order of the start: the port is open before the pid file is written, and both before the load.
 * net/ stands before whatever holds replies back, so that it flushes after them. */
/* clang-format off */
const feature *const data_server_features[] = {
    &process_feature,
    &keyspace_feature,
    &metrics_feature,
    &net_feature,
    &cluster_feature,
    &announcement_feature,
    &clients_feature,
    &keys_feature,
    &strings_feature,
    &collections_feature,
    &geo_feature,
    &streams_feature,
    &broker_feature,
    &backlog_feature,
    &admin_feature,
    &script_feature,
    &headroom_feature,
    &housekeeping_feature,
    &due_work_feature,
    &defragmenter_feature,
    &persist_feature,
    &repl_feature,
    &module_feature,
    &access_feature,
    &stats_feature,
    &later_info_feature,
    &loading_feature,
    &confirm_feature,
    &cluster_joining_feature,
    NULL};
/* clang-format on */

static void borrow_commands(const command_spec *row) {
    static const char *const shared[] = {"ping",    "hello",     "quit",       "post",        "host:",       "client",
                                         "command", "subscribe", "psubscribe", "unsubscribe", "punsubscribe"};
    for (; row->name; row++) {
        for (size_t i = 0; i < countof(shared); i++) {
            if (strcmp(row->name, shared[i]) == 0) commands_register((const command_spec[]){*row, {0}});
        }
    }
}

static bool is_part_of_sentinel(const feature *wanted) {
    const feature *const *f = sentinel_features;
    while (*f && *f != wanted) f++;
    return *f != NULL;
}

static void set_up_sentinel_clients(void) {
    for (const feature *const *f = data_server_features; *f; f++) {
        for (const command_spec *const *rows = (*f)->commands; rows && *rows; rows++) borrow_commands(*rows);
        if ((*f)->settings && !is_part_of_sentinel(*f)) sentinel_file_pass_over((*f)->settings);
    }
}

/* The few commands that a Sentinel has in common with a data server, and the empty databases that clients start in. */
static const feature sentinel_clients_feature = {.setup = set_up_sentinel_clients, .start = start_keyspace};

/* The Sentinel starts last: it may rewrite the config file, which takes the others' state from them. */
/* clang-format off */
const feature *const sentinel_features[] = {
    &sentinel_config_feature,
    &process_feature,
    &sentinel_clients_feature,
    &net_feature,
    &announcement_feature,
    &access_feature,
    &stats_feature,
    &sentinel_feature,
    NULL};
/* clang-format on */
