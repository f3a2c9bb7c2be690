#include "persist/aof_log.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/latency.h"
#include "client/mark.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "os/child.h"
#include "os/file.h"
#include "os/jobs.h"

enum { KEPT_BYTES = 4 << 20, SECOND_US = 1000000, LATE_SYNC_US = 2 * SECOND_US };

aof_log_state aof_log = {.fd = -1};

static _Atomic uint64_t *shared_size;
static size_t reported_len; /* of the buffer, when aof_log_flush last returned */
static bool torn;           /* the file may hold bytes past `size` */

static struct {
    uint64_t size; /* that the running sync covers */
    int64_t started_us;
    bool counted_late;
} background;

static void append(slice bytes) { buf_add_slice(&aof_log.pending, bytes); }
static effect_sink sink = {.write = append};
static mark_keeper keeper;

static void set_size(uint64_t size) {
    if (unlikely(!shared_size)) shared_size = child_shared_memory(sizeof *shared_size);
    aof_log.size = size;
    atomic_store_explicit(shared_size, size, memory_order_release);
}

uint64_t aof_log_shared_size(void) { return atomic_load_explicit(shared_size, memory_order_acquire); }

static void set_error(int error) {
    if (error && error != aof_log.error) log_warning("Error writing to the AOF file: %s", strerror(error));
    if (!error && aof_log.error) log_warning("AOF write error looks solved, Redis can write again.");
    aof_log.error = error;
    gate_set_aof_error(error);
}

void aof_log_distrust(int error) {
    log_warning("Can't sync the AOF file: %s. Writes are refused until a rewrite has replaced it.", strerror(error));
    aof_log.suspect = true;
    set_error(error);
}

static void collect_sync(bool wait) {
    int error;
    if (!aof_log.syncing || !jobs_collect_sync(wait, &error)) return;
    aof_log.syncing = false;
    if (error) {
        aof_log_distrust(error);
    } else {
        aof_log.synced_size = background.size;
    }
}

void aof_log_settle(void) { collect_sync(true); }

static void release_file(void) {
    aof_log_settle();
    jobs_close(aof_log.fd);
    aof_log.interim = aof_log.suspect = torn = false;
}

void aof_log_use(int fd, uint64_t size, size_t covered) {
    if (aof_log.fd >= 0) {
        release_file();
    } else {
        sink.selected_db = -1;
        commit_set_sink(TO_AOF, &sink);
        mark_keeper_add(&keeper);
    }
    aof_log.fd = fd;
    aof_log.synced_size = size;
    set_size(size);
    buf_drop_front(&aof_log.pending, covered);
    reported_len = 0;
    set_error(0);
}

int aof_log_open_interim(void) {
    char name[48];
    file_draft draft;
    snprintf(name, sizeof name, "temp-appendonly-%d.aof", (int)getpid());
    int error = file_draft_open(&draft, name, FILE_UNPACED);
    if (error) return error;
    unlink(name);
    aof_log_use(draft.fd, 0, 0);
    aof_log.interim = true;
    return 0;
}

void aof_log_close(void) {
    if (aof_log.fd < 0) return;
    commit_set_sink(TO_AOF, NULL);
    mark_keeper_remove(&keeper);
    release_file();
    aof_log.fd = -1;
    aof_log.error = 0;
    gate_set_aof_error(0);
    buf_free(&aof_log.pending);
}

uint64_t aof_log_mark(void) {
    sink.selected_db = -1;
    return aof_log.size + aof_log.pending.len;
}

static bool cut_torn_end(void) {
    if (torn) torn = ftruncate(aof_log.fd, (off_t)aof_log.size) != 0;
    return !torn;
}

/* Syncs the file, which ends with the buffer's bytes. */
static int sync_now(void) {
    int64_t started = clock_monotonic_us();
    int error = file_sync(aof_log.fd);
    latency_consider("aof-fsync-always", clock_monotonic_us() - started);
    if (!error) {
        aof_log.synced_size = aof_log.size + aof_log.pending.len;
    } else if (aof_log.synced_size < aof_log.size) {
        aof_log_distrust(error);
    }
    return error;
}

static bool write_pending(bool and_sync) {
    if (and_sync) aof_log_settle();
    if (aof_log.suspect || !cut_torn_end()) return false;
    int64_t started = settings.latency_monitor_threshold ? clock_monotonic_us() : 0;
    int error = file_write_all(aof_log.fd, buf_slice(&aof_log.pending));
    if (started) latency_consider("aof-write", clock_monotonic_us() - started);
    if (!error && and_sync) error = sync_now();
    if (error) {
        torn = true;
        cut_torn_end();
    } else {
        set_size(aof_log.size + aof_log.pending.len);
        buf_reset(&aof_log.pending, KEPT_BYTES);
        reported_len = 0;
    }
    if (error || aof_log.error) set_error(error);
    return !error;
}

static bool syncs(fsync_policy policy) {
    return settings.appendfsync == (int)policy && !aof_log.interim &&
           !(settings.no_appendfsync_on_rewrite && child_running());
}

/* False if effects that were added since the last call did not get as far as the policy demands. */
static bool write_as_policy_demands(void) {
    if (aof_log.pending.len == reported_len) return true;
    bool must_sync = syncs(FSYNC_ALWAYS);
    if (!aof_log.error && write_pending(must_sync)) return true;
    reported_len = aof_log.pending.len;
    return !must_sync;
}

void aof_log_flush(void) {
    if (aof_log.fd < 0) return;
    if (likely(write_as_policy_demands())) {
        mark_keeper_reach(&keeper, journal_committed_mark());
    } else {
        mark_keeper_give_up(&keeper);
    }
}

bool aof_log_sync(void) { return aof_log.fd >= 0 && !aof_log.interim && write_pending(true); }

static void sync_in_background(void) {
    int64_t now = clock_monotonic_us(), waited = now - background.started_us;
    if (aof_log.syncing) {
        if (waited < LATE_SYNC_US || background.counted_late) return;
        log_notice("Asynchronous AOF fsync is taking too long (disk is busy?).");
        background.counted_late = true;
        aof_log.delayed_syncs++;
    } else if (waited >= SECOND_US - SECOND_US / settings.hz) { /* the next tick would be late */
        background.size = aof_log.size;
        background.started_us = now;
        background.counted_late = false;
        aof_log.syncing = true;
        jobs_start_sync(aof_log.fd);
    }
}

void aof_log_reset_stats(void) { aof_log.delayed_syncs = 0; }

void aof_log_tick(void) {
    if (aof_log.fd < 0) return;
    collect_sync(false);
    if (aof_log.error) write_pending(syncs(FSYNC_ALWAYS));
    if (aof_log.suspect || aof_log.synced_size == aof_log.size) return;
    /* Under `always`, this is for what was written before that policy applied. */
    if (syncs(FSYNC_EVERYSEC) || syncs(FSYNC_ALWAYS)) sync_in_background();
}
