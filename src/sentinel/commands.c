#include "sentinel/commands.h"

#include <errno.h>

#include "sentinel/contact.h"
#include "sentinel/election.h"
#include "sentinel/failover.h"
#include "sentinel/hello.h"
#include "sentinel/process.h"
#include "sentinel/records.h"
#include "sentinel/shards.h"

shard *arg_shard(call *c) {
    shard *sh = shard_find(sentinel_now(), c->argv[2]);
    if (!sh) call_fail(c, "ERR No such master with that name");
    return sh;
}

bool call_fail_sentinel_arity(call *c) {
    return call_failf(c, "ERR Wrong number of arguments for 'sentinel %.*s'", SLICE_ARGS(c->argv[1]));
}

bool call_fail_unsaved(call *c) {
    return call_failf(c, "ERR Failed to save the config file, so nothing was changed: %s", strerror(errno));
}

static void masters_command(call *c) {
    const sentinel *s = sentinel_now();
    reply_array(c->reply, table_count(&s->shards_by_name));
    chain_each (member, &s->shards) instance_reply_record(shard_at(member)->master, c->reply);
}

static void master_command(call *c) {
    const shard *sh = arg_shard(c);
    if (sh) instance_reply_record(sh->master, c->reply);
}

static void reply_records(call *c, const chain *instances, size_t most) {
    size_t count = 0;
    reply_opening records = reply_open(c->reply, SHAPE_ARRAY, most);
    chain_each (member, instances) {
        if (!instance_at(member)->report.announced) continue;
        instance_reply_record(instance_at(member), c->reply);
        count++;
    }
    reply_close(c->reply, records, count);
}

static void replicas_command(call *c) {
    const shard *sh = arg_shard(c);
    if (sh) reply_records(c, &sh->replicas, sh->replica_count);
}

static void sentinels_command(call *c) {
    const shard *sh = arg_shard(c);
    if (sh) reply_records(c, &sh->peers, sh->peer_count);
}

static void get_address_command(call *c) {
    const shard *sh = shard_find(sentinel_now(), c->argv[2]);
    if (!sh) {
        reply_null_array(c->reply);
        return;
    }
    reply_array(c->reply, 2);
    reply_text(c->reply, sentinel_shown_host(sh->sentinel, shard_current_address(sh)));
    reply_bulk_int(c->reply, shard_current_address(sh)->port);
}

static void is_down_command(call *c) {
    int64_t port, epoch;
    if (!arg_int(c, 3, &port) || !arg_int(c, 4, &epoch)) return;
    peer_answer answer = sentinel_answer_peer(sentinel_now(), c->argv[2], port, epoch, c->argv[5]);
    reply_array(c->reply, 3);
    reply_int(c->reply, answer.is_down);
    reply_text(c->reply, answer.voted_for);
    reply_int(c->reply, answer.vote_epoch);
}

static void failover_command(call *c) {
    if (c->argc == 4 && !arg_is(c, 3, "force")) {
        call_fail_sentinel_arity(c);
        return;
    }
    shard *sh = arg_shard(c);
    if (!sh) return;
    switch (sentinel_failover_by_command(sh, c->argc == 4)) {
    case FAILOVER_BEGUN: reply_ok(c->reply); break;
    case FAILOVER_IN_PROGRESS: call_fail(c, "INPROG Failover already in progress"); break;
    case FAILOVER_NO_REPLICA: call_fail(c, "NOGOODSLAVE No suitable replica to promote"); break;
    case FAILOVER_NO_EPOCH: call_fail(c, "ERR The current epoch is the highest that there can be"); break;
    case FAILOVER_NOT_SAVED: call_fail_unsaved(c); break;
    }
}

static void ckquorum_command(call *c) {
    const shard *sh = arg_shard(c);
    if (!sh) return;
    size_t usable = 1;
    chain_each (member, &sh->peers) usable += !instance_at(member)->is_down;
    bool no_quorum = (int64_t)usable < sh->options.quorum, no_majority = usable < shard_majority(sh);
    if (!no_quorum && !no_majority) {
        reply_statusf(c->reply, "OK %zu usable Sentinels. Quorum and failover authorization can be reached", usable);
        return;
    }
    call_failf(c, "NOQUORUM %zu usable Sentinels. %s%s%s", usable,
               no_quorum ? "Not enough available Sentinels to reach the specified quorum for this master" : "",
               no_quorum && no_majority ? ". " : "",
               no_majority ? "Not enough available Sentinels to reach the majority and authorize a failover" : "");
}

static void reply_cached_info(const instance *server, reply *r) {
    reply_array(r, 2);
    reply_int(r, server->info_at ? sentinel_since(sentinel_of(server), server->info_at) : 0);
    if (server->info_at) {
        reply_bulk(r, buf_slice(&server->info));
    } else {
        reply_null(r);
    }
}

static void info_cache_command(call *c) {
    const sentinel *s = sentinel_now();
    size_t count = 0;
    reply_opening all = reply_open(c->reply, SHAPE_ARRAY, 2);
    chain_each (member, &s->shards) {
        const shard *sh = shard_at(member);
        bool is_wanted = c->argc == 2;
        for (size_t at = 2; at < c->argc; at++) is_wanted |= slice_equal(c->argv[at], slice_of(sh->name));
        if (!is_wanted) continue;
        reply_text(c->reply, sh->name);
        reply_array(c->reply, 1 + sh->replica_count);
        reply_cached_info(sh->master, c->reply);
        chain_each (replica, &sh->replicas) reply_cached_info(instance_at(replica), c->reply);
        count += 2;
    }
    reply_close(c->reply, all, count);
}

static void pending_scripts_command(call *c) { sentinel_reply_scripts(c->reply); }
static void myid_command(call *c) { reply_text(c->reply, sentinel_now()->id); }

static void simulate_failure_command(call *c) {
    static const char *const names[] = {"crash-after-election", "crash-after-promotion"};
    unsigned points = 0;
    for (size_t at = 2; at < c->argc; at++) {
        if (arg_is(c, at, "help")) {
            reply_array(c->reply, countof(names));
            for (size_t i = 0; i < countof(names); i++) reply_text(c->reply, names[i]);
            return;
        }
        if (!arg_is(c, at, names[0]) && !arg_is(c, at, names[1])) {
            call_fail(c, "ERR Unknown failure simulation specified");
            return;
        }
        points |= arg_is(c, at, names[0]) ? CRASH_AFTER_ELECTION : CRASH_AFTER_PROMOTION;
    }
    sentinel_now()->crash_points = points;
    if (points) log_warning("Failure simulation: this Sentinel will exit during the next failover that it leads");
    reply_ok(c->reply);
}

static void unfit_subcommand(call *c) {
    for (size_t i = 0; i < c->command->subcommand_count; i++) {
        if (!arg_is(c, 1, c->command->subcommands[i].spec.name)) continue;
        call_fail_sentinel_arity(c);
        return;
    }
    call_failf(c, "ERR Unknown sentinel subcommand '%.*s'", SLICE_ARGS(c->argv[1]));
}

static void role_command(call *c) {
    const sentinel *s = sentinel_now();
    reply_array(c->reply, 2);
    reply_text(c->reply, "sentinel");
    reply_array(c->reply, table_count(&s->shards_by_name));
    chain_each (member, &s->shards) reply_text(c->reply, shard_at(member)->name);
}

static void publish_command(call *c) {
    if (!slice_equal(c->argv[1], SLICE(HELLO_CHANNEL))) {
        call_fail(c, "ERR Only HELLO messages are accepted by Sentinel instances.");
        return;
    }
    sentinel_hear_hello(sentinel_now(), c->argv[2]);
    reply_int(c->reply, 1);
}

#define ADMIN_SINCE(version) CMD_ADMIN, version, "@admin @slow @dangerous", NO_KEYS

static const command_spec subcommands[] = {
    {"get-master-addr-by-name", get_address_command, 3, ADMIN_SINCE("2.8.4"),
     .help = "<name> -- Where clients find that master."},
    {"is-master-down-by-addr", is_down_command, 6, ADMIN_SINCE("2.8.4"),
     .help = "<ip> <port> <epoch> <id|*> -- For Sentinels: whether it is down here, and a vote."},
    {"masters", masters_command, 2, ADMIN_SINCE("2.8.4"), .help = "-- The state of every master."},
    {"master", master_command, 3, ADMIN_SINCE("2.8.4"), .help = "<name> -- The state of that master."},
    {"replicas", replicas_command, 3, ADMIN_SINCE("5.0.0"), .help = "<name> -- The state of its replicas."},
    {"slaves", replicas_command, 3, ADMIN_SINCE("2.8.0"), .help = "<name> -- The same as REPLICAS."},
    {"sentinels", sentinels_command, 3, ADMIN_SINCE("2.8.4"), .help = "<name> -- The other Sentinels that watch it."},
    {"ckquorum", ckquorum_command, 3, ADMIN_SINCE("2.8.4"),
     .help = "<name> -- Check that enough Sentinels are up for a failover."},
    {"failover", failover_command, -3, ADMIN_SINCE("2.8.4"), .most_words = 4,
     .help = "<name> [FORCE] -- Hand over to a replica. FORCE does not stop writes first, and can lose them."},
    {"monitor", sentinel_monitor_command, 6, ADMIN_SINCE("2.8.4"),
     .help = "<name> <ip> <port> <quorum> -- Watch a master."},
    {"remove", sentinel_remove_command, 3, ADMIN_SINCE("2.8.4"), .help = "<name> -- Stop watching it."},
    {"set", sentinel_set_command, -3, ADMIN_SINCE("2.8.4"), .hide_secrets = sentinel_hide_secrets,
     .help = "<name> <option> <value> ... -- Change its options, on this Sentinel alone."},
    {"reset", sentinel_reset_command, 3, ADMIN_SINCE("2.8.4"),
     .help = "<pattern> -- Forget the replicas, Sentinels and failovers of the masters that match."},
    {"flushconfig", sentinel_flushconfig_command, 2, ADMIN_SINCE("2.8.4"), .help = "-- Write the config file."},
    {"config", sentinel_config_command, -4, ADMIN_SINCE("6.2.0"), .hide_secrets = sentinel_hide_secrets,
     .help = "GET <pattern> ... | SET <name> <value> ... -- The settings that concern all masters."},
    {"myid", myid_command, 2, ADMIN_SINCE("6.2.0"), .help = "-- The ID of this Sentinel."},
    {"info-cache", info_cache_command, -2, ADMIN_SINCE("3.2.0"),
     .help = "[<name> ...] -- The latest INFO of masters and their replicas."},
    {"pending-scripts", pending_scripts_command, 2, ADMIN_SINCE("2.8.4"), .help = "-- The scripts that run or wait."},
    {"simulate-failure", simulate_failure_command, -2, ADMIN_SINCE("3.2.0"),
     .help = "[CRASH-AFTER-ELECTION] [CRASH-AFTER-PROMOTION] [HELP] -- Exit at that point of a failover."},
    {"help", call_reply_help, 2, 0, "6.2.0", "@slow", NO_KEYS},
    {0},
};

const command_spec sentinel_commands[] = {
    {"sentinel", unfit_subcommand, -2, ADMIN_SINCE("2.8.4"), .subcommands = subcommands},
    {"role", role_command, 1, CMD_LOADING, "2.8.12", "@admin @fast @dangerous", NO_KEYS},
    {"publish", publish_command, 3, CMD_PUBSUB | CMD_FAST, "2.0.0", "@pubsub @fast", NO_KEYS,
     .channels = {1, 1, false}},
    {0},
};
