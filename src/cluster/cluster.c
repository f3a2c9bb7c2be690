#include "cluster/cluster.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "cluster/bus.h"
#include "cluster/commands.h"
#include "cluster/core/election.h"
#include "cluster/core/logic.h"
#include "cluster/core/nodes_text.h"
#include "cluster/core/send.h"
#include "cluster/local.h"
#include "cluster/nodes_file.h"
#include "cluster/options.h"
#include "cluster/redirect.h"
#include "cluster/slot_keys.h"
#include "exec/exec.h"
#include "exec/pause.h"
#include "exec/role.h"
#include "repl/confirm/confirm.h"
#include "repl/confirm/takeover.h"
#include "repl/history.h"
#include "repl/repl.h"
#include "repl/upstream.h"
#include "wire/tls.h"

enum { CLOCK_STEP_MS = 50, NEWS_SAVING_GAP_MS = 500, FULL_PAUSE_MS = 500 };

cluster *cluster_local;

static int64_t monotonic_to_now, news_saved_at, paused_at;
static pause_hold handover_pause;
static bool is_fencing;
/* The master that replication has been given. */
static struct {
    node_id id;
    node_address address;
    int64_t heard_at;
} followed;

cluster *cluster_enter(void) {
    cluster_local->now = clock_monotonic_us() / 1000 + monotonic_to_now;
    return cluster_local;
}

node_id cluster_new_id(void) {
    node_id id;
    random_hex(id.text, NODE_ID_LENGTH);
    return id;
}

static const client *master_link(void) {
    const client *link = upstream_client();
    return link && !(link->flags & CLIENT_CLOSING) ? link : NULL;
}

static void note_master_link(const cluster *c) {
    if (master_link()) followed.heard_at = c->now - max_i64(clock_now() - master_link()->active_at, 0);
}

/* Until this master has fed it, a replica's offset may be that of another history. */
static cluster_replication read_replication(cluster *c) {
    if (node_is_master(c->myself)) {
        return (cluster_replication){.offset = history_offset(), .is_stalled = confirm_counts_as_down()};
    }
    const cluster_node *master = c->myself->master;
    if (!master || node_id_compare(&master->id, &followed.id) != 0) return (cluster_replication){0};
    note_master_link(c);
    uint64_t offset = followed.heard_at && upstream_position() ? upstream_position()->offset : 0;
    bool is_blank = confirm_replica_count() && !takeover_is_possible() && !followed.heard_at;
    return (cluster_replication){.offset = offset,
                                 .linked = master_link() != NULL,
                                 .heard_at = followed.heard_at,
                                 .is_unfit = !repl_is_fit() || is_blank,
                                 .must_fence = takeover_is_possible()};
}

/* Returns whether there is a new master, or a new address, to replicate from. */
static bool choose_master(const cluster *c) {
    const cluster_node *master = c->myself->master;
    node_address address = {.port =
                                (uint16_t)node_client_port(master, tls_settings.replication != c->options.uses_tls)};
    memcpy(address.ip, master->address.ip, sizeof address.ip);
    bool is_same = node_id_compare(&master->id, &followed.id) == 0;
    if (is_same && address.port == followed.address.port && strcmp(address.ip, followed.address.ip) == 0) return false;
    if (!is_same) followed.heard_at = 0;
    followed.id = master->id;
    followed.address = address;
    return true;
}

/* A master without an address is followed to port 0, where nobody answers: a stranger may have its old one. */
static slice followed_host(void) { return followed.address.ip[0] ? slice_of(followed.address.ip) : SLICE("0.0.0.0"); }

static void take_slots(void) {
    is_fencing = false;
    followed.id.text[0] = '\0';
    cluster_end_fencing(cluster_enter(), true);
}

static void apply_fencing(cluster *c) {
    bool was_fencing = is_fencing;
    is_fencing = c->election.phase == ELECTION_FENCING;
    if (is_fencing && !was_fencing) takeover_begin(c->election.due - c->now, take_slots);
    if (is_fencing && !takeover_is_running()) cluster_end_fencing(c, false);
    if (was_fencing && !is_fencing) takeover_cancel();
}

static void apply_role(cluster *c) {
    if (node_is_master(c->myself)) {
        followed.id.text[0] = '\0';
        if (!role_is_replica()) return;
        repl_promote();
        confirm_override(true);
    } else if (c->myself->master) {
        if (choose_master(c)) repl_follow(followed_host(), followed.address.port);
        note_master_link(c);
    }
}

/* A full pause also holds the successor's fence. It does without our answer unless another member is missing too. */
static void apply_pause(const cluster *c) {
    if (!c->handover.paused && !paused_at) return;
    paused_at = !c->handover.paused ? 0 : paused_at ? paused_at : c->now;
    bool must_answer = takeover_is_possible() && c->now - paused_at > FULL_PAUSE_MS;
    pause_end(&handover_pause);
    if (paused_at) pause_begin(&handover_pause, must_answer ? PAUSE_WRITES : PAUSE_ALL, NEVER);
}

void cluster_apply(void) {
    if (exec_is_yielding()) return;
    cluster *c = cluster_enter();
    cluster_settle(c);
    apply_fencing(c);
    apply_role(c);
    apply_pause(c);
}

static void configure(void) {
    cluster_options options = cluster_read_options();
    cluster_configure(cluster_local, &options);
}

static void tick(timer *self) {
    timer_after(self, CLUSTER_TICK_MS);
    cluster *c = cluster_enter();
    int64_t shift = clock_wall_us() / 1000 - c->now;
    if (shift > c->unix_shift + CLOCK_STEP_MS || shift < c->unix_shift - CLOCK_STEP_MS) c->unix_shift = shift;
    configure();
    confirm_set_watched();
    cluster_tick(c);
    nodes_file_sync_or_exit();
    if (!(c->unsaved || nodes_file_is_amended()) || c->now - news_saved_at < NEWS_SAVING_GAP_MS) return;
    c->unsaved = SAVE_BEFORE_SENDING;
    news_saved_at = c->now;
}

static int64_t end_turn(void) {
    if (likely(!cluster_local)) return NEVER;
    cluster *c = cluster_local;
    cluster_apply();
    if (c->routes_changed) {
        c->routes_changed = false;
        cluster_redirect_waiting();
    }
    return cluster_drop_lost_keys(c, false) ? clock_now() : NEVER;
}

/* It comes before net/'s, so replies too leave only after the save. */
static bool flush(void) {
    if (likely(!cluster_local)) return false;
    if (cluster_local->unsaved == SAVE_BEFORE_SENDING) nodes_file_write_or_exit(cluster_local);
    if (bus_has_output()) nodes_file_sync_or_exit();
    bus_flush();
    return false;
}

cluster_module_wishes cluster_modules;

void cluster_publish(slice channel, slice message, bool to_shard) {
    cluster *c = cluster_enter();
    packet p = cluster_new_packet(c, to_shard ? PACKET_SHARD_PUBLISH : PACKET_PUBLISH);
    p.channel = channel;
    p.message = message;
    (to_shard ? cluster_send_to_shard : cluster_send_to_all)(c, &p);
}

void cluster_note_departure(void) { cluster_local->routes_changed = true; }

static bool settings_are_usable(void) {
    buf problem = {0};
    if (*settings.master_host) buf_add_text(&problem, "replicaof directive not allowed in cluster mode");
    bool usable = !problem.len && cluster_check_names(&problem);
    if (!usable) log_warning("%s", buf_text(&problem));
    buf_free(&problem);
    return usable;
}

static bool load_view(cluster *c) {
    configure();
    if (!nodes_file_load(c)) return false;
    if (c->myself) {
        log_notice("Node configuration loaded, I'm %s", c->myself->id.text);
    } else {
        node_id id = cluster_new_id();
        cluster_add_node(c, &id, NODE_MYSELF | NODE_MASTER);
        log_notice("No cluster configuration found, I'm %s", id.text);
    }
    configure();
    nodes_file_write_or_exit(c);
    nodes_file_sync_or_exit();
    return true;
}

static bool start(void) {
    static const cluster_host host = {bus_dial, bus_send, bus_hang_up, bus_link_ip, read_replication};
    if (!settings.cluster_enabled) return true;
    if (!settings_are_usable()) return false;
    cluster *c = cluster_local = mem_zalloc(sizeof *c);
    monotonic_to_now = clock_wall_us() / 1000 - clock_monotonic_us() / 1000;
    cluster_init(c, &host, cluster_enter()->now);
    if (!load_view(c) || !bus_listen()) return false;
    if (c->myself->master && choose_master(c)) config_set_master(followed_host(), followed.address.port);
    router_install(&cluster_router);
    return true;
}

static bool join(void) {
    static timer ticker = {.fire = tick};
    if (!cluster_local) return true;
    cluster *c = cluster_enter();
    c->started_at = c->ticked_at = c->now;
    timer_after(&ticker, 0);
    return cluster_account_for_keys(c);
}

static void stop(void) {
    if (!cluster_local) return;
    if (nodes_file_save(cluster_local) != 0) return;
    bus_flush();
    bus_close();
    nodes_file_close();
}

/* Other nodes hear of a new address or flag at once. */
static bool setting_changed(buf *problem) {
    if (!cluster_local) return true;
    buf cause = {0};
    bool usable = cluster_check_names(&cause);
    if (!usable) buf_printf(problem, "ERR %s", buf_text(&cause));
    buf_free(&cause);
    if (!usable) return false;
    configure();
    cluster_announce(cluster_enter(), 0);
    return true;
}

static void add_info(buf *out) { buf_printf(out, "cluster_enabled:%d\r\n", settings.cluster_enabled); }

const feature cluster_feature = {
    COMMAND_TABLES(cluster_commands),
    .settings = cluster_setting_rows,
    SETTING_HOOKS({"cluster-announce-ip", setting_changed}, {"cluster-announce-hostname", setting_changed},
                  {"cluster-announce-port", setting_changed}, {"cluster-announce-bus-port", setting_changed},
                  {"cluster-announce-tls-port", setting_changed}, {"cluster-replica-no-failover", setting_changed},
                  {"cluster-require-full-coverage", setting_changed}, {"cluster-node-timeout", setting_changed}),
    INFO_PARTS(INFO_PART("Cluster", add_info)),
    .start = start,
    .end_turn = end_turn,
    .flush = flush,
    .stop = stop,
};

const feature cluster_joining_feature = {.start = join};
