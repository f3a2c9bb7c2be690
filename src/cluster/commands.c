#include "cluster/commands.h"

#include "cluster/local.h"

static bool is_enabled(call *c) {
    return cluster_local || call_fail(c, "ERR This instance has cluster support disabled");
}

bool arg_node(call *c, const cluster *view, size_t at, cluster_node **n) {
    *n = cluster_find(view, c->argv[at]);
    return *n || call_failf(c, "ERR Unknown node %.*s", SLICE_ARGS(c->argv[at]));
}

static void save_before_reply(void) {
    if (cluster_local->unsaved) cluster_local->unsaved = SAVE_BEFORE_SENDING;
}

static void look(call *c, cluster_handler *handler) {
    if (is_enabled(c)) handler(c, cluster_enter());
}

/* What it shows outlives a crash. */
static void show(call *c, cluster_handler *handler) {
    if (is_enabled(c) && handler(c, cluster_enter())) save_before_reply();
}

/* The change takes effect before the next command. */
static void change(call *c, cluster_handler *handler) {
    if (!is_enabled(c) || !handler(c, cluster_enter())) return;
    cluster_apply();
    if (handler != cluster_setslot_command) save_before_reply(); /* that one amends the file */
}

#define HANDLER(how, name)                                                                                             \
    static void name(call *c) { how(c, cluster_##name##_command); }

HANDLER(change, addslots)
HANDLER(change, addslotsrange)
HANDLER(change, bumpepoch)
HANDLER(look, count_failure_reports)
HANDLER(look, countkeysinslot)
HANDLER(change, delslots)
HANDLER(change, delslotsrange)
HANDLER(change, failover)
HANDLER(change, flushslots)
HANDLER(change, forget)
HANDLER(look, getkeysinslot)
HANDLER(show, info)
HANDLER(look, keyslot)
HANDLER(look, links)
HANDLER(change, meet)
HANDLER(look, myid)
HANDLER(show, myshardid)
HANDLER(show, nodes)
HANDLER(show, replicas)
HANDLER(change, replicate)
HANDLER(change, reset)
HANDLER(change, saveconfig)
HANDLER(change, set_config_epoch)
HANDLER(change, setslot)
HANDLER(show, shards)
HANDLER(show, slots)

static void help(call *c) {
    if (is_enabled(c)) call_reply_help(c);
}

static void no_such_subcommand(call *c) {
    if (is_enabled(c)) call_fail_subcommand(c);
}

static void asking_command(call *c) {
    if (!is_enabled(c)) return;
    if (!c->nested) c->client->routing |= ROUTING_ASKING;
    reply_ok(c->reply);
}

static void readonly_command(call *c) {
    if (!is_enabled(c)) return;
    if (c->client->transport) c->client->routing |= ROUTING_READ_ONLY;
    reply_ok(c->reply);
}

static void readwrite_command(call *c) {
    c->client->routing &= (uint8_t)~ROUTING_READ_ONLY;
    reply_ok(c->reply);
}

enum { SHOWS = CMD_ADMIN | CMD_STALE | CMD_LOADING, READS = CMD_ADMIN | CMD_STALE, CHANGES = READS };
#define FOR_ADMINS "@admin @slow @dangerous"

static const command_spec subcommands[] = {
    {"addslots", addslots, -3, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<slot> [slot ...] -- Give free slots to this node."},
    {"addslotsrange", addslotsrange, -4, CHANGES, "7.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<first> <last> [first last ...] -- The same for ranges."},
    {"bumpepoch", bumpepoch, 2, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "-- Take a config epoch above all others, without a vote."},
    {"count-failure-reports", count_failure_reports, 3, SHOWS, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<node-id> -- How many other masters doubt that node."},
    {"countkeysinslot", countkeysinslot, 3, READS, "3.0.0", "@slow", NO_KEYS,
     .help = "<slot> -- How many keys this node has in the slot."},
    {"delslots", delslots, -3, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<slot> [slot ...] -- Free slots, in this node's table."},
    {"delslotsrange", delslotsrange, -4, CHANGES, "7.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<first> <last> [first last ...] -- The same for ranges."},
    {"failover", failover, -2, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS, .most_words = 3,
     .help = "[FORCE|TAKEOVER] -- Make this replica the master of its shard."},
    {"flushslots", flushslots, 2, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS, .help = "-- Free all of this node's slots."},
    {"forget", forget, 3, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<node-id> -- Drop a node, and keep it out for a minute."},
    {"getkeysinslot", getkeysinslot, 4, READS, "3.0.0", "@slow", NO_KEYS,
     .help = "<slot> <count> -- Some of this node's keys in the slot."},
    {"info", info, 2, SHOWS, "3.0.0", "@slow", NO_KEYS, .help = "-- The cluster's state and this node's counters."},
    {"keyslot", keyslot, 3, SHOWS, "3.0.0", "@slow", NO_KEYS, .help = "<key> -- The key's slot."},
    {"links", links, 2, SHOWS, "7.0.0", "@slow", NO_KEYS, .help = "-- This node's bus connections."},
    {"meet", meet, -4, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS, .most_words = 5,
     .help = "<ip> <port> [bus-port] -- Join that node's cluster."},
    {"myid", myid, 2, SHOWS, "3.0.0", "@slow", NO_KEYS, .help = "-- This node's ID."},
    {"myshardid", myshardid, 2, SHOWS, "7.2.0", "@slow", NO_KEYS,
     .help = "-- An ID that a master and its replicas share."},
    {"nodes", nodes, 2, SHOWS, "3.0.0", "@slow", NO_KEYS, .help = "-- A line for each node, as in nodes.conf."},
    {"replicas", replicas, 3, SHOWS, "5.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<node-id> -- The lines of that master's replicas."},
    {"replicate", replicate, 3, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<node-id> -- Become a replica of that master."},
    {"reset", reset, -2, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS, .most_words = 3,
     .help = "[SOFT|HARD] -- Forget all nodes and slots. HARD also takes a new ID."},
    {"saveconfig", saveconfig, 2, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS, .help = "-- Write nodes.conf now."},
    {"set-config-epoch", set_config_epoch, 3, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<epoch> -- Give a new node its config epoch."},
    {"setslot", setslot, -4, CHANGES, "3.0.0", FOR_ADMINS, NO_KEYS,
     .help = "<slot> IMPORTING|MIGRATING|NODE <node-id> | STABLE -- A step in moving a slot."},
    {"shards", shards, 2, SHOWS, "7.0.0", "@slow", NO_KEYS, .help = "-- Each shard's slots and nodes."},
    {"slaves", replicas, 3, SHOWS, "3.0.0", FOR_ADMINS, NO_KEYS, .help = "<node-id> -- The same as REPLICAS."},
    {"slots", slots, 2, SHOWS, "3.0.0", "@slow", NO_KEYS,
     .help = "-- Each run of slots, with its master and replicas."},
    {"help", help, 2, SHOWS, "5.0.0", "@slow", NO_KEYS},
    {0},
};

const command_spec cluster_commands[] = {
    {"cluster", no_such_subcommand, -2, CMD_ADMIN, "3.0.0", "@slow", NO_KEYS, .subcommands = subcommands},
    {"asking", asking_command, 1, CMD_FAST, "3.0.0", "@fast @connection", NO_KEYS},
    {"readonly", readonly_command, 1, CMD_FAST, "3.0.0", "@fast @connection", NO_KEYS},
    {"readwrite", readwrite_command, 1, CMD_FAST, "3.0.0", "@fast @connection", NO_KEYS},
    {0},
};
