/* The server's role, and the commands that change or show it. */
#include "repl/repl.h"

#include <inttypes.h>
#include <strings.h>

#include "base/log.h"
#include "config/config.h"
#include "db/keyspace.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/gates.h"
#include "exec/pause.h"
#include "persist/replication.h"
#include "repl/address.h"
#include "repl/confirm/confirm.h"
#include "repl/failover.h"
#include "repl/history.h"
#include "repl/link.h"
#include "repl/options.h"
#include "repl/replicas.h"
#include "repl/timing.h"
#include "repl/upstream.h"
#include "repl/wait.h"

_Static_assert((int)REPL_ID_DIGITS == (int)RDB_REPLICATION_ID_LEN, "IDs are copied whole");

static int64_t pinged_at, had_replicas_at; /* timing_now */

static void set_role(server_role role) {
    role_set(role);
    replicas_check_quorum();
}

static void follow_master(void) {
    if (!role_is_replica()) {
        commit_effects_to_replicas();
        upstream_begin();
        set_role(ROLE_REPLICA);
    }
    blocking_fail_all("UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)");
    replicas_drop_all();
    link_start();
}

void repl_switch_master(slice host, int port) {
    config_set_master(host, port);
    follow_master();
}

void repl_follow(slice host, int port) {
    commit_effects_to_replicas();
    confirm_demoted();
    repl_switch_master(host, port);
}

void repl_assume_master_role(void) {
    if (!role_is_replica()) return;
    commit_effects_to_replicas();
    link_stop();
    upstream_end();
    set_role(ROLE_MASTER);
    had_replicas_at = timing_now();
    config_set_master(SLICE(""), 0);
}

void repl_promote(void) {
    if (!role_is_replica()) return;
    repl_assume_master_role();
    confirm_promoted();
}

void repl_renew_links(void) {
    replicas_drop_all();
    if (role_is_replica()) link_start();
}

bool repl_is_fit(void) { return !role_is_replica() || upstream_fitness() == FIT; }

bool repl_replicas_lag(void) {
    for (replica_status r = {0}; replicas_next(&r);) {
        if (r.caught_up) continue;
        replicas_ask_once();
        return true;
    }
    return false;
}

static void log_request(const call *c, const char *what) {
    buf address = {0};
    if (c->client->transport) client_format_address(c->client, &address);
    log_notice("%s enabled (user request from 'id=%" PRIu64 " addr=%s')", what, c->client->id, buf_text(&address));
    buf_free(&address);
}

static void replicaof_no_one(call *c) {
    bool was_replica = role_is_replica();
    repl_promote();
    if (was_replica) log_request(c, "MASTER MODE");
    confirm_override(was_replica);
    reply_ok(c->reply);
}

static bool arg_master(call *c, char host[ADDRESS_SIZE], int64_t *port) {
    if (c->client->flags & CLIENT_REPLICA) return call_fail(c, "ERR Command is not valid when client is a replica.");
    if (!arg_int(c, 2, port)) return false;
    if (*port < 0 || *port > UINT16_MAX) return call_fail(c, "ERR Invalid master port");
    return address_copy(host, c->argv[1]) || call_fail(c, "ERR Invalid master host");
}

static void replicaof_command(call *c) {
    if (failover_is_on()) {
        call_fail(c, "ERR REPLICAOF not allowed while failing over.");
        return;
    }
    if (call_refuse_in_cluster(c, "REPLICAOF not allowed in cluster mode.")) return;
    if (arg_is(c, 1, "no") && arg_is(c, 2, "one")) {
        replicaof_no_one(c);
        return;
    }
    char host[ADDRESS_SIZE] = "";
    int64_t port = 0;
    if (!arg_master(c, host, &port)) return;
    if (role_is_replica() && strcasecmp(host, settings.master_host) == 0 && port == settings.master_port) {
        link_hurry();
        reply_status(c->reply, SLICE("OK Already connected to specified master"));
        return;
    }
    repl_follow(slice_of(host), (int)port);
    buf what = {0};
    buf_printf(&what, "REPLICAOF %s:%" PRId64, host, port);
    log_request(c, buf_text(&what));
    buf_free(&what);
    reply_ok(c->reply);
}

/* PSYNC id offset FAILOVER, from a master that has made itself this server's replica. */
static bool take_over(call *c) {
    if (c->argc != 4 || !arg_is(c, 3, "failover")) return call_fail_arity(c);
    if (call_refuse_in_cluster(c, "FAILOVER not allowed in cluster mode.")) return false;
    if (!role_is_replica()) return call_fail(c, "ERR PSYNC FAILOVER can't be sent to a master.");
    if (!upstream_position() || !slice_equal(c->argv[1], slice_of(upstream_position()->id))) {
        return call_fail(c, "ERR PSYNC FAILOVER replid must match my replid.");
    }
    if (!repl_is_fit()) return call_failf(c, "ERR This replica is unfit: %s", fitness_name(upstream_fitness()));
    repl_promote();
    log_request(c, "MASTER MODE by FAILOVER");
    return true;
}

static bool may_sync(call *c) {
    if (c->nested) return call_fail(c, "ERR SYNC and PSYNC are invalid inside a transaction");
    if (failover_is_on()) return call_fail(c, "NOMASTERLINK Can't SYNC while failing over");
    if (c->argc > 3 && !take_over(c)) return false;
    sync_ruling ruling = confirm_rule_on_sync(c->client);
    if (ruling == SYNC_REFUSED) return call_fail(c, "NOMASTERLINK Can't SYNC while I may lack confirmed writes");
    if (gate_is_closed(GATE_MASTER_DOWN) && ruling != SYNC_IN_ANY_CASE)
        return call_fail(c, "NOMASTERLINK Can't SYNC while not connected with my master");
    return !fitness_has_gap() || call_fail(c, "NOMASTERLINK Can't SYNC while lacking a write of my master");
}

/* SYNC and PSYNC. */
static void sync_command(call *c) {
    if ((c->client->flags & CLIENT_REPLICA) || !may_sync(c)) return;
    if (role_is_replica()) upstream_prepare_to_feed();
    if (!history_is_shared()) history_begin();
    if (!replicas_count()) pinged_at = timing_now();
    replicas_admit(c);
}

static bool take_offset(call *c, size_t at, replica_promise promise) {
    int64_t offset;
    return at < c->argc && num_parse_i64(c->argv[at], &offset) && offset >= 0 &&
           replica_acknowledge(c->client, (uint64_t)offset, promise);
}

/* ACK offset [FACK offset] */
static void take_acknowledgement(call *c, size_t at) {
    bool news = take_offset(c, at + 1, REPLICA_HAS_IT);
    if (arg_is(c, at + 2, "fack")) news |= take_offset(c, at + 3, REPLICA_SYNCED_IT);
    if (!news) return;
    wait_review();
    confirm_take_acknowledgements();
}

static bool take_introduction(call *c, size_t at) {
    if (arg_is(c, at, "listening-port")) return replica_set_port(c, at + 1);
    if (arg_is(c, at, "ip-address")) return replica_set_address(c, at + 1);
    if (arg_is(c, at, "capa")) return replica_add_capability(c, at + 1);
    if (arg_is(c, at, "rdb-only")) return replica_set_snapshot_only(c, at + 1);
    return call_failf(c, "ERR Unrecognized REPLCONF option: %.*s", SLICE_ARGS(c->argv[at]));
}

static void replconf_command(call *c) {
    if (confirm_serve_replconf(c)) return;
    if (c->argc % 2 == 0) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    for (size_t at = 1; at < c->argc; at += 2) {
        bool is_ack = arg_is(c, at, "ack");
        if (is_ack || arg_is(c, at, "getack")) {
            if (is_ack) take_acknowledgement(c, at);
            if (!is_ack) upstream_acknowledge();
            if (c->nested) break; /* these two have no reply, but EXEC has promised one */
            return;
        }
        if (!take_introduction(c, at)) return;
    }
    reply_ok(c->reply);
}

static void role_command(call *c) {
    reply_array(c->reply, role_is_replica() ? 5 : 3);
    reply_text(c->reply, role_is_replica() ? "slave" : "master");
    if (role_is_replica()) {
        reply_text(c->reply, settings.master_host);
        reply_int(c->reply, settings.master_port);
        reply_text(c->reply, link_state_name());
        reply_int(c->reply, upstream_client() ? (int64_t)fitness_whole_offset(upstream_position()->offset) : -1);
    } else {
        reply_int(c->reply, (int64_t)history_offset());
        replicas_reply_role(c->reply);
    }
}

static const command_spec commands[] = {
    {"replicaof", replicaof_command, 3, CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE, "5.0.0", "@admin @slow @dangerous",
     NO_KEYS},
    {"slaveof", replicaof_command, 3, CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE, "1.0.0", "@admin @slow @dangerous",
     NO_KEYS},
    {"sync", sync_command, 1, CMD_READONLY | CMD_ADMIN | CMD_NOSCRIPT, "1.0.0", "@admin @slow @dangerous", NO_KEYS},
    {"psync", sync_command, -3, CMD_READONLY | CMD_ADMIN | CMD_NOSCRIPT, "2.8.0", "@admin @slow @dangerous", NO_KEYS},
    {"replconf", replconf_command, -1, CMD_ADMIN | CMD_NOSCRIPT | CMD_LOADING | CMD_STALE, "3.0.0",
     "@admin @slow @dangerous", NO_KEYS},
    {"failover", failover_command, -1, CMD_ADMIN | CMD_NOSCRIPT | CMD_STALE, "6.2.0", "@admin @slow @dangerous",
     NO_KEYS},
    {"role", role_command, 1, CMD_NOSCRIPT | CMD_LOADING | CMD_STALE, "2.8.12", "@admin @fast @dangerous", NO_KEYS},
    {"wait", wait_command, 3, CMD_NOSCRIPT | CMD_SCRIPT_MAY_CALL, "3.0.0", "@slow @blocking @connection", NO_KEYS},
    {"waitaof", waitaof_command, 4, 0, "7.2.0", "@slow @blocking @connection", NO_KEYS},
    {0},
};

static bool quorum_setting_changed(buf *problem) {
    (void)problem;
    replicas_check_quorum();
    return true;
}

/* The position that the data has now, for a snapshot to record. False if this server takes no part in replication. */
static bool position_to_save(rdb_position *out) {
    if (role_is_replica() ? !upstream_position() || fitness_has_gap() : !history_is_shared()) return false;
    repl_position position = role_is_replica() ? *upstream_position() : history_position();
    *out = (rdb_position){.offset = (int64_t)position.offset, .stream_db = position.db};
    memcpy(out->id, position.id, sizeof out->id);
    return true;
}

/* A replica asks its master to go on from where the snapshot that it started from was taken. */
static void resume_from(const rdb_position *saved) {
    bool fits = saved->offset >= 0 && history_id_is_valid(slice_of(saved->id)) && keyspace_has_db(saved->stream_db);
    if (!role_is_replica() || !fits) return;
    repl_position position = {.offset = (uint64_t)saved->offset, .db = saved->stream_db};
    memcpy(position.id, saved->id, sizeof position.id);
    upstream_restart(&position);
}

static void setup(void) {
    persist_set_replication_hooks((persist_replication_hooks){position_to_save, resume_from, link_keep_alive});
    history_setup(replicas_rouse);
}

/* Takes the role that the settings name, before the data is loaded. */
static bool start(void) {
    if (settings.master_host[0]) follow_master();
    replicas_check_quorum();
    return true;
}

/* Offsets stand still during CLIENT PAUSE, so that a planned switch can see them meet. */
static void ping_replicas(void) {
    if (!history_records_effects() || pause_is_on()) return;
    if (timing_repeat(&pinged_at, settings.repl_ping_replica_period)) history_ping();
}

static void expire_backlog(void) {
    if (role_is_replica() || !history_is_shared() || !settings.repl_backlog_ttl) return;
    if (!timing_passed(had_replicas_at, settings.repl_backlog_ttl)) return;
    history_end();
    log_notice("Replication backlog freed after %" PRId64 " seconds without connected replicas.",
               settings.repl_backlog_ttl);
}

static void tick(void) {
    link_tick();
    if (replicas_count()) {
        had_replicas_at = timing_now();
        ping_replicas();
    } else {
        expire_backlog();
    }
    replicas_tick();
}

static int64_t end_turn(void) {
    failover_finish_turn();
    link_finish_turn();
    upstream_finish_turn();
    bool more = wait_finish_turn();
    replicas_finish_turn();
    history_trim();
    return more ? clock_now() : NEVER;
}

static void log_lagging_replicas(void) {
    size_t count = 0, caught_up = 0;
    for (replica_status r = {0}; replicas_next(&r); count++) {
        caught_up += r.caught_up;
        if (r.caught_up) continue;
        log_warning("Lagging replica %s:%d reported offset %" PRIu64 " behind master, lag=%" PRId64 ", state=%s.",
                    r.address, r.port, history_offset() - r.acknowledged, r.lag_seconds, r.state);
    }
    if (count) log_notice("%zu of %zu replicas are in sync when shutting down.", caught_up, count);
}

static void stop(void) {
    log_lagging_replicas();
    replicas_flush();
    if (role_is_replica() && !gate_is_closed(GATE_LOADING)) link_stop();
}

void repl_change_id(void) { history_disown(); }

static void add_info(buf *out) {
    buf_printf(out, "role:%s\r\n", role_is_replica() ? "slave" : "master");
    if (role_is_replica()) {
        buf_printf(out, "master_host:%s\r\nmaster_port:%" PRId64 "\r\n", settings.master_host, settings.master_port);
        link_info(out);
        buf_printf(out, "slave_priority:%" PRId64 "\r\n", repl_is_fit() ? settings.replica_priority : 0);
        buf_printf(out, "slave_read_only:%d\r\n", settings.replica_read_only);
        buf_printf(out, "replica_announced:%d\r\n", repl_options.announced);
        buf_printf(out, "replica_fitness:%s\r\n", fitness_name(upstream_fitness()));
    }
    replicas_info(out);
    buf_printf(out, "master_failover_state:%s\r\n", failover_state_name());
    history_info(out);
    if (role_is_replica() || fitness_failure_count()) {
        buf_printf(out, "master_commands_failed:%" PRIu64 "\r\n", fitness_failure_count());
    }
}

void repl_stats_info(buf *out) {
    replicas_stats_info(out);
    link_stats_info(out);
}

static void reset_stats(void) {
    replicas_reset_stats();
    link_reset_stats();
    fitness_reset_stats();
}

size_t repl_backlog_bytes(void) { return history_backlog_bytes(); }
size_t repl_replica_bytes(void) { return history_memory() - history_backlog_bytes(); }

const feature repl_feature = {
    COMMAND_TABLES(commands),
    .settings = repl_option_rows,
    SETTING_HOOKS({"min-replicas-to-write", quorum_setting_changed}, {"min-replicas-max-lag", quorum_setting_changed}),
    INFO_PARTS(INFO_PART("Replication", add_info)),
    .setup = setup,
    .start = start,
    .tick = tick,
    .end_turn = end_turn,
    .stop = stop,
    .reset_stats = reset_stats,
    .exempt_memory = repl_replica_bytes,
};
