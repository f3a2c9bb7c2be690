#include "persist/aof_switch.h"

#include "base/clock.h"
#include "base/log.h"
#include "exec/exec.h"
#include "os/child.h"
#include "os/timer.h"
#include "persist/aof_lock.h"
#include "persist/aof_log.h"
#include "persist/aof_rewrite.h"
#include "persist/lineage.h"

enum { CHILD_POLL_MS = 2 };

static buf held_ids;             /* of the clients whose replies wait */
static uint64_t failures_before; /* of rewrites, when the first of them began to */

static bool is_in_place(void) { return aof_log.fd >= 0 && !aof_log.interim; }

static void hold_reply(void) {
    client *c = exec_current() ? exec_current()->client : NULL;
    if (!c || !c->transport || (c->flags & CLIENT_HELD)) return;
    if (!held_ids.len) failures_before = aof_rewrite_failures();
    c->flags |= CLIENT_HELD;
    buf_add(&held_ids, &c->id, sizeof c->id);
}

static void end_holding(bool may_reply) {
    for (size_t at = 0; at < held_ids.len; at += sizeof(uint64_t)) {
        uint64_t id;
        memcpy(&id, held_ids.data + at, sizeof id);
        client *c = client_by_id(id);
        if (!c) continue;
        if (may_reply) {
            c->flags &= ~(uint32_t)CLIENT_HELD;
            client_attend(c);
        } else {
            client_close(c);
        }
    }
    buf_free(&held_ids);
}

static void turn_off(void) {
    aof_rewrite_cancel();
    bool was_live = aof_log_is_live();
    aof_log_finish();
    if (was_live) lineage_log_is_ours();
    aof_lock_release();
}

static bool turn_on(buf *problem) {
    if (aof_log.fd < 0) {
        aof_rewrite_cancel(); /* it was not following the writes */
        const char *cause = aof_lock_take();
        if (cause) log_warning("Can't use the append only file %s: %s", settings.appendfilename, cause);
        if (cause || (!child_running() && !aof_rewrite_start())) {
            aof_lock_release();
            buf_add_text(problem, "ERR Unable to turn on AOF. Check server logs.");
            return false;
        }
        if (!aof_rewrite_in_progress()) aof_rewrite_schedule();
    }
    if (!is_in_place()) hold_reply();
    return true;
}

bool aof_switch_apply(buf *problem) {
    static bool was_turned_on;
    if (settings.appendonly) return was_turned_on = turn_on(problem);
    if (aof_log.fd < 0 && !was_turned_on) return true; /* a BGREWRITEAOF may go on */
    was_turned_on = false;
    if (exec_in_transaction() && is_in_place()) {
        aof_rewrite_cancel(); /* the log stays open for the rest of the turn, to get the transaction whole */
    } else {
        turn_off();
    }
    return true;
}

int64_t aof_switch_end_turn(void) {
    if (unlikely(!settings.appendonly && aof_log.fd >= 0)) {
        bool rewrite_was_asked_for = aof_rewrite_in_progress();
        turn_off();
        if (rewrite_was_asked_for) aof_rewrite_schedule();
    }
    aof_rewrite_end_turn();
    if (likely(!held_ids.len)) return NEVER;
    child_poll();
    if (!settings.appendonly) {
        end_holding(true);
    } else if (aof_rewrite_failures() != failures_before) {
        end_holding(false);
    } else if (is_in_place()) {
        /* What was logged during the last step has not been synced. */
        end_holding(settings.appendfsync != FSYNC_ALWAYS || aof_log_sync());
    } else {
        aof_rewrite_tick();
    }
    return held_ids.len ? clock_now() + CHILD_POLL_MS : NEVER;
}

bool aof_switch_check_dir(buf *problem) {
    if (aof_lock_is_elsewhere()) {
        if (settings.appendonly || (aof_log.fd >= 0 && exec_in_transaction())) {
            buf_add_text(problem, "ERR Changing directory: the append only file would stay behind. Turn appendonly off "
                                  "first, and on again afterwards");
            return false;
        }
        bool rewrite_was_asked_for = aof_log.fd < 0 && aof_rewrite_in_progress();
        turn_off();
        if (rewrite_was_asked_for) aof_rewrite_schedule();
    }
    lineage_follow_dir();
    return true;
}

bool aof_switch_check_dbfilename(buf *problem) {
    if (aof_name_is_snapshots()) buf_add_text(problem, "ERR dbfilename can't be the name of the append only file");
    return !aof_name_is_snapshots();
}
