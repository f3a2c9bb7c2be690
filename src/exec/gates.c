#include "exec/gates.h"

#include <stdio.h>

#include "base/clock.h"
#include "exec/upkeep.h"

#define ERR_BUSY "BUSY Redis is busy running a script. You can only call SCRIPT KILL or SHUTDOWN NOSAVE."
#define ERR_SNAPSHOT_FAILED                                                                                            \
    "MISCONF Redis is configured to save RDB snapshots, but it is currently not able to persist on disk. Commands "    \
    "that may modify the data set are disabled, because this instance is configured to report errors during writes "   \
    "if RDB snapshotting fails (stop-writes-on-bgsave-error option). Please check the Redis logs for details about "   \
    "the RDB error."

unsigned gates_closed;

static char aof_refusal[160];
static int64_t paused_until;

void gate_set(gate which, bool closed) {
    gates_closed = closed ? gates_closed | which : gates_closed & ~(unsigned)which;
    if (db_expiry_mode != EXPIRY_IGNORE) db_expiry_mode = gate_expiry_mode();
}

void gate_set_aof_error(int error) {
    snprintf(aof_refusal, sizeof aof_refusal, "MISCONF Errors writing to the AOF file: %s", strerror(error));
    gate_set(GATE_AOF_FAILED, error != 0);
}

static const char *disk_refusal(void) {
    if (gate_is_closed(GATE_REPLICA)) return NULL;
    if (gate_is_closed(GATE_SNAPSHOT_FAILED) && settings.stop_writes_on_bgsave_error && settings.save_count) {
        return ERR_SNAPSHOT_FAILED;
    }
    return gate_is_closed(GATE_AOF_FAILED) ? aof_refusal : NULL;
}

const char *gate_write_refusal(void) {
    if (gate_is_closed(GATE_REPLICA)) {
        return settings.replica_read_only ? "READONLY You can't write against a read only replica." : NULL;
    }
    if (disk_refusal()) return disk_refusal();
    return gate_is_closed(GATE_TOO_FEW_REPLICAS) ? "NOREPLICAS Not enough good replicas to write." : NULL;
}

bool gate_needs_memory(const command *cmd, const slice *argv, size_t argc) {
    if (!(cmd->spec.flags & CMD_DENYOOM)) return false;
    const subcommand *sub = command_find_subcommand(cmd, argv, argc);
    return !sub || !sub->frees_memory;
}

static const char *availability_refusal(unsigned flags) {
    if (gate_is_closed(GATE_MASTER_DOWN) && gate_is_closed(GATE_REPLICA) && !settings.replica_serve_stale_data &&
        !(flags & CMD_STALE)) {
        return "MASTERDOWN Link with MASTER is down and replica-serve-stale-data is set to 'no'.";
    }
    if (gate_is_closed(GATE_LOADING) && !(flags & CMD_LOADING)) return "LOADING Redis is loading the dataset in memory";
    return gate_is_closed(GATE_BUSY) && !(flags & CMD_WHILE_BUSY) ? ERR_BUSY : NULL;
}

const char *gate_refusal(client *c, const command *cmd, const slice *argv, size_t argc) {
    unsigned flags = cmd->spec.flags;
    if ((c->flags & CLIENT_MASTER) && settings.maxmemory) upkeep_make_room();
    if ((c->flags & CLIENT_REPLAY) || (flags & CMD_UNLISTED)) return NULL;
    if (client_must_authenticate(c) && !(flags & CMD_NO_AUTH)) return "NOAUTH Authentication required.";
    if (settings.maxmemory && !upkeep_make_room()) {
        /* A queued command takes memory whatever it is. */
        bool queued = (c->flags & CLIENT_IN_MULTI) && !(flags & CMD_NO_QUEUE);
        if (queued || gate_needs_memory(cmd, argv, argc)) return ERR_OOM;
    }
    if (gates_closed) {
        if ((flags & CMD_WRITE) && gate_write_refusal()) return gate_write_refusal();
        if ((flags & CMD_NEEDS_DISK) && disk_refusal()) return disk_refusal();
    }
    if (c->subscriptions && !c->reply.resp3 && !(flags & CMD_WHILE_SUBSCRIBED)) {
        return "ERR only (P)SUBSCRIBE / (P)UNSUBSCRIBE / PING / QUIT allowed in this context";
    }
    return gates_closed ? availability_refusal(flags) : NULL;
}

bool gate_refuse_if_busy(call *c) {
    if (gate_is_closed(GATE_BUSY)) call_fail(c, ERR_BUSY);
    return gate_is_closed(GATE_BUSY);
}

void gate_pause_until(int64_t when) { paused_until = max_i64(paused_until, when); }
int64_t gate_paused_until(void) { return paused_until; }
bool gate_is_paused(void) { return paused_until > clock_now(); }
