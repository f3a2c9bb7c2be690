/* The subcommands that change members and roles. */
#include <arpa/inet.h>

#include "cluster/commands.h"
#include "cluster/core/claims.h"
#include "cluster/core/election.h"
#include "cluster/core/membership.h"
#include "cluster/local.h"
#include "cluster/nodes_file.h"
#include "db/keyspace.h"
#include "persist/persist.h"
#include "repl/confirm/confirm.h"

static bool succeed(call *c) {
    reply_ok(c->reply);
    return true;
}

/* In the one spelling that peers will report it in. */
static bool parse_numeric_ip(slice text, char ip[NODE_IP_SIZE]) {
    struct in6_addr binary;
    if (!node_ip_parse(text, ip)) return false;
    int family = strchr(ip, ':') ? AF_INET6 : AF_INET;
    return inet_pton(family, ip, &binary) == 1 && inet_ntop(family, &binary, ip, NODE_IP_SIZE);
}

static bool is_port(int64_t number) { return number > 0 && number <= UINT16_MAX; }

bool cluster_meet_command(call *c, cluster *view) {
    int64_t port, bus_port;
    if (!num_parse_i64(c->argv[3], &port)) {
        return call_failf(c, "ERR Invalid TCP base port specified: %.*s", SLICE_ARGS(c->argv[3]));
    }
    bus_port = is_port(port) ? port + BUS_PORT_DISTANCE : 0;
    if (c->argc == 5 && !num_parse_i64(c->argv[4], &bus_port)) {
        return call_failf(c, "ERR Invalid TCP bus port specified: %.*s", SLICE_ARGS(c->argv[4]));
    }
    node_address address = {.port = (uint16_t)port, .bus_port = (uint16_t)bus_port};
    if (!is_port(port) || !is_port(bus_port) || !parse_numeric_ip(c->argv[2], address.ip)) {
        return call_failf(c, "ERR Invalid node address specified: %.*s:%.*s", SLICE_ARGS(c->argv[2]),
                          SLICE_ARGS(c->argv[3]));
    }
    cluster_meet(view, &address);
    return succeed(c);
}

bool cluster_forget_command(call *c, cluster *view) {
    cluster_node *n;
    if (!arg_node(c, view, 2, &n)) return false;
    if (n == view->myself) return call_fail(c, "ERR I tried hard but I can't forget myself...");
    if (n == view->myself->master) return call_fail(c, "ERR Can't forget my master!");
    cluster_forget(view, n);
    return succeed(c);
}

bool cluster_replicate_command(call *c, cluster *view) {
    cluster_node *n, *me = view->myself;
    if (!arg_node(c, view, 2, &n)) return false;
    if (n == me) return call_fail(c, "ERR Can't replicate myself");
    if (!node_is_master(n)) return call_fail(c, "ERR I can only replicate a master, not a replica.");
    if (node_is_master(me) && (me->slot_count || db_size(live_db(0)))) {
        return call_fail(c, "ERR To set a master the node must be empty and without assigned slots.");
    }
    cluster_follow(view, n);
    return succeed(c);
}

bool cluster_failover_command(call *c, cluster *view) {
    handover_kind kind = arg_is(c, 2, "force")      ? HANDOVER_FORCE
                         : arg_is(c, 2, "takeover") ? HANDOVER_TAKEOVER
                                                    : HANDOVER_PLAIN;
    if (c->argc == 3 && kind == HANDOVER_PLAIN) return call_fail(c, ERR_SYNTAX);
    const cluster_node *master = view->myself->master;
    if (node_is_master(view->myself)) return call_fail(c, "ERR You should send CLUSTER FAILOVER to a replica");
    if (!master) return call_fail(c, "ERR I'm a replica but my master is unknown to me");
    if (kind == HANDOVER_PLAIN && ((master->flags & NODE_FAILED) || !node_is_connected(master))) {
        return call_fail(c, "ERR Master is down or failed, please use CLUSTER FAILOVER FORCE");
    }
    cluster_start_handover(view, kind);
    return succeed(c);
}

/* The log must say so too, or the next start would bring the old master's keys back, and claim their slots. */
static void drop_replicated_data(void) {
    for (int i = 0; i < live_keyspace.count; i++) journal_add_dirty(keyspace_flush(live_db(i)));
    journal_effect_words(live_db(0), WORDS(SLICE("FLUSHALL")));
    persist_after_flushall();
}

bool cluster_reset_command(call *c, cluster *view) {
    bool hard = arg_is(c, 2, "hard"), was_master = node_is_master(view->myself);
    if (c->argc == 3 && !hard && !arg_is(c, 2, "soft")) return call_fail(c, ERR_SYNTAX);
    if (was_master && db_size(live_db(0))) {
        return call_fail(c, "ERR CLUSTER RESET can't be called with master nodes containing keys");
    }
    node_id id = cluster_new_id();
    cluster_reset(view, hard ? &id : NULL);
    confirm_leave_shard();
    cluster_apply();
    if (!was_master) drop_replicated_data();
    return succeed(c);
}

bool cluster_saveconfig_command(call *c, cluster *view) {
    int error = nodes_file_save(view);
    return error ? call_failf(c, "ERR error saving the cluster node config: %s", strerror(error)) : succeed(c);
}
