#include "persist/persist.h"

#include <signal.h>

#include "base/log.h"
#include "client/latency.h"
#include "config/config.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/gates.h"
#include "exec/multi.h"
#include "os/child.h"
#include "persist/aof_log.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_switch.h"
#include "persist/lineage.h"
#include "persist/loading.h"
#include "persist/snapshots.h"

#define ERR_SAVE_IN_PROGRESS "ERR Background save already in progress"

static bool child_is_saving(void) { return child_running() == CHILD_SNAPSHOT || child_running() == CHILD_TRANSFER; }

static void save_command(call *c) {
    if (child_is_saving()) {
        call_fail(c, ERR_SAVE_IN_PROGRESS);
    } else if (snapshots_save(SNAPSHOT_FOR_LATER)) {
        reply_ok(c->reply);
    } else {
        call_fail(c, "ERR");
    }
}

static void bgsave_command(call *c) {
    bool may_wait = c->argc == 2 && arg_is(c, 1, "schedule");
    if (c->argc > 1 && !may_wait) {
        call_fail(c, ERR_SYNTAX);
    } else if (child_is_saving()) {
        call_fail(c, ERR_SAVE_IN_PROGRESS);
    } else if (aof_rewrite_in_progress() && may_wait) {
        snapshots_schedule();
        reply_status(c->reply, SLICE("Background saving scheduled"));
    } else if (aof_rewrite_in_progress()) {
        call_fail(c, "ERR An AOF log rewriting in progress: can't BGSAVE right now. Use BGSAVE SCHEDULE in order to "
                     "schedule a BGSAVE whenever possible.");
    } else if (persist_start_snapshot(NULL)) {
        reply_status(c->reply, SLICE("Background saving started"));
    } else {
        call_fail(c, "ERR");
    }
}

static void bgrewriteaof_command(call *c) {
    if (aof_rewrite_in_progress()) {
        call_fail(c, "ERR Background append only file rewriting already in progress");
    } else if (child_running()) {
        aof_rewrite_schedule();
        reply_status(c->reply, SLICE("Background append only file rewriting scheduled"));
    } else if (aof_rewrite_start()) {
        reply_status(c->reply, SLICE("Background append only file rewriting started"));
    } else {
        call_fail(c,
                  "ERR Can't execute an AOF background rewriting. Please check the server logs for more information.");
    }
}

static void lastsave_command(call *c) { reply_int(c->reply, snapshots_last_save_time()); }

static bool apply_save(buf *problem) {
    (void)problem;
    settings.save_is_implied = false;
    return true;
}

static void observe_fork(int64_t duration_us) { latency_consider("fork", duration_us); }

static const command_spec commands[] = {
    {"save", save_command, 1, CMD_ADMIN | CMD_NOSCRIPT, "1.0.0", "@admin @slow @dangerous", NO_KEYS},
    {"bgsave", bgsave_command, -1, CMD_ADMIN | CMD_NOSCRIPT, "1.0.0", "@admin @slow @dangerous", NO_KEYS},
    {"bgrewriteaof", bgrewriteaof_command, 1, CMD_ADMIN | CMD_NOSCRIPT, "1.0.0", "@admin @slow @dangerous", NO_KEYS},
    {"lastsave", lastsave_command, 1, CMD_RANDOM | CMD_FAST | CMD_LATER_WITHOUT_DATA, "1.0.0",
     "@admin @fast @dangerous", NO_KEYS},
    {0},
};

static void setup(void) {
    child_on_fork(observe_fork);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then a failed write like any other */
}

static bool flush(void) {
    aof_log_flush();
    return false;
}

/* Save points, automatic rewrites, finished children, recovery from faults. */
static void tick(void) {
    aof_log_flush();
    child_poll();
    aof_log_tick();
    aof_rewrite_tick();
    snapshots_tick();
}

void persist_after_flushall(void) {
    if (gate_is_closed(GATE_LOADING)) return;
    snapshots_cancel();
    if (settings.save_count) snapshots_save(SNAPSHOT_FOR_LATER);
}

/* A log that is failing, or whose first rewrite has not ended, is replaced from memory if the data is at rest. */
static bool settle_aof(bool data_is_at_rest) {
    log_notice("Calling fsync() on the AOF file.");
    bool synced = aof_log_sync();
    if (!data_is_at_rest || (synced && !aof_needs_conversion())) return synced;
    lineage_before_replacing_log();
    return (aof_rewrite_to(settings.appendfilename) && aof_open_existing()) || synced;
}

/* Stops a child, syncs the AOF and saves. */
static bool may_stop(shutdown_saving saving) {
    bool data_is_at_rest = !exec_is_yielding() && !gate_is_closed(GATE_LOADING);
    if (child_running()) log_warning("There is a child saving the data. Killing it!");
    child_cancel();
    aof_rewrite_cancel();
    /* A transaction that stops the server has not run to its end, so the log gets none of it. */
    bool is_whole = data_is_at_rest && !multi_is_half_done();
    if (is_whole) commit_effects();
    if ((settings.appendonly || aof_log.fd >= 0) && !settle_aof(is_whole) && data_is_at_rest &&
        saving != SHUTDOWN_NOSAVE) {
        log_warning("Error trying to write the AOF, can't exit.");
        return false;
    }
    if (!data_is_at_rest || saving == SHUTDOWN_NOSAVE || (saving == SHUTDOWN_AS_CONFIGURED && !settings.save_count)) {
        return true;
    }
    log_notice("Saving the final RDB snapshot before exiting.");
    if (snapshots_save(SNAPSHOT_READ_SOON)) return true;
    if (saving == SHUTDOWN_AS_CONFIGURED && settings.save_is_implied) {
        log_warning("Exiting without a snapshot, since no `save` line asks for one.");
        return true;
    }
    log_warning("Error trying to save the DB, can't exit.");
    return false;
}

static void add_info(buf *out) {
    buf_printf(out, "loading:%d\r\n", gate_is_closed(GATE_LOADING));
    snapshots_info(out);
    aof_info(out);
    loading_info(out);
}

size_t persist_buffer_bytes(void) { return aof_log.pending.cap; }

const feature persist_feature = {
    COMMAND_TABLES(commands),
    SETTING_HOOKS({"appendonly", aof_switch_apply}, {"dir", aof_switch_check_dir}, {"save", apply_save},
                  {"dbfilename", aof_switch_check_dbfilename}),
    INFO_PARTS(INFO_PART("Persistence", add_info)),
    .setup = setup,
    .tick = tick,
    .end_turn = aof_switch_end_turn,
    .flush = flush,
    .may_stop = may_stop,
    .reset_stats = aof_log_reset_stats,
    .exempt_memory = persist_buffer_bytes,
};
