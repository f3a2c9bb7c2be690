#include "persist/aof_log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/latency.h"
#include "client/mark.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "os/child.h"
#include "os/jobs.h"
#include "persist/aof_seal.h"
#include "persist/positions.h"
#include "rdb/crc64.h"

enum { KEPT_BYTES = 4 << 20, SECOND_US = 1000000, LATE_SYNC_US = 2 * SECOND_US };

aof_log_state aof_log = {.fd = -1};

static size_t sealed_len; /* of the buffer */
static bool torn;         /* the file may hold bytes past `size` */
static mark_keeper keeper;

/* The buffer starts at `buffer`. Data that changes while the log is closed is one step past all that it has had. */
static struct { log_position buffer, written, synced, hurried; } position = {.buffer = 1};

/* Both jobs take this lane, so a hand-over knows how the sync before it went. */
static job_lane lane;

static struct {
    job job;
    int error;
    uint64_t size; /* that it covers */
    log_position position;
    int64_t started_us;
    bool counted_late;
} background;

static struct {
    job job;
    file_draft *draft;
    const char *path;
    bool follows_sync;
    int error;

    int fd; /* the main thread's own for the draft */
    uint64_t size, synced_size;
    log_position position; /* that the draft had when the job began */
    bool torn;
    void (*ended)(int error);
} handover;

log_position log_position_now(void) { return position.buffer + aof_log.pending.len; }
log_position log_position_synced(void) { return position.synced; }

static void append(slice bytes) { buf_add_slice(&aof_log.pending, bytes); }
static effect_sink sink = {.write = append};

static void seal_pending(void) {
    slice rest = slice_from(buf_slice(&aof_log.pending), sealed_len);
    if (rest.len) aof_seal_add(&aof_log.pending, aof_seal_of(rest.len, crc64_update(0, rest)));
    sealed_len = aof_log.pending.len;
}

static void empty_pending(void) {
    position.buffer += aof_log.pending.len;
    buf_reset(&aof_log.pending, KEPT_BYTES);
    sealed_len = 0;
}

static void set_error(int error) {
    if (error && error != aof_log.error) log_warning("Error writing to the AOF file: %s", strerror(error));
    if (!error && aof_log.error) log_warning("AOF write error looks solved, Redis can write again.");
    aof_log.error = error;
    gate_set_aof_error(error);
}

void aof_log_distrust(int error) {
    log_warning("Can't rely on the AOF file: %s. Writes are refused until a rewrite has replaced it.", strerror(error));
    aof_log.suspect = true;
    set_error(error);
}

/* Opening and closing */

void aof_log_settle(void) {
    job_wait(&background.job);
    job_wait(&handover.job);
}

static void use_file(int fd, uint64_t size, uint64_t synced_size) {
    if (aof_log.fd >= 0) jobs_close(aof_log.fd);
    aof_log.fd = fd;
    aof_log.size = size;
    aof_log.synced_size = synced_size;
    aof_log.interim = aof_log.suspect = torn = false;
}

static void start_in(int fd, uint64_t size) {
    use_file(fd, size, size);
    sink.selected_db = -1;
    commit_set_sink(TO_AOF, &sink);
    mark_keeper_add(&keeper);
}

void aof_log_open(int fd, uint64_t size) {
    start_in(fd, size);
    position.written = position.synced = position.buffer;
}

int aof_log_open_interim(void) {
    char name[48];
    file_draft draft;
    snprintf(name, sizeof name, "temp-appendonly-%d.aof", (int)getpid());
    int error = file_draft_open(&draft, name, FILE_UNPACED);
    if (error) return error;
    unlink(name);
    start_in(draft.fd, 0);
    aof_log.interim = true;
    return 0;
}

void aof_log_close(void) {
    aof_log_settle();
    if (aof_log.fd < 0) return;
    commit_set_sink(TO_AOF, NULL);
    mark_keeper_remove(&keeper);
    use_file(-1, 0, 0);
    aof_log.error = 0;
    gate_set_aof_error(0);
    empty_pending();
    buf_free(&aof_log.pending);
    position.buffer++;
}

void aof_log_finish(void) {
    aof_log_settle();
    if (aof_log.fd >= 0 && !aof_log.interim) {
        aof_seal last = aof_seal_of(0, 0);
        last.off = true;
        seal_pending();
        aof_seal_add(&aof_log.pending, last);
        sealed_len = aof_log.pending.len;
        if (!aof_log_sync()) mark_keeper_give_up(&keeper);
    }
    aof_log_close();
}

/* Writing */

static bool syncs(fsync_policy policy) {
    return settings.appendfsync == (int)policy && !aof_log.interim &&
           !(settings.no_appendfsync_on_rewrite && child_running());
}

log_position log_position_safe(void) { return syncs(FSYNC_ALWAYS) ? position.synced : position.written; }

static int cut_torn_end(void) {
    if (torn) torn = ftruncate(aof_log.fd, (off_t)aof_log.size) != 0;
    return torn ? errno : 0;
}

static int write_to_files(slice bytes) {
    int64_t started = settings.latency_monitor_threshold ? clock_monotonic_us() : 0;
    int error = file_write_all(aof_log.fd, bytes);
    if (unlikely(job_is_running(&handover.job)) && !error) {
        error = file_write_all(handover.fd, bytes);
        handover.size += error ? 0 : bytes.len;
        handover.torn = error != 0;
    }
    if (started) latency_consider("aof-write", clock_monotonic_us() - started);
    return error;
}

static int sync_now(void) {
    int64_t started = clock_monotonic_us();
    int error = file_sync(aof_log.fd);
    latency_consider("aof-fsync-always", clock_monotonic_us() - started);
    if (error && aof_log.synced_size < aof_log.size) aof_log_distrust(error);
    return error;
}

static bool write_pending(bool and_sync) {
    if (and_sync) aof_log_settle(); /* of two syncs at once, only one would hear of an error */
    if (aof_log.suspect || (aof_log.error && job_is_running(&handover.job))) return false;
    seal_pending();
    int error = cut_torn_end();
    if (error && aof_log.error) return false; /* the first cause says more */
    if (!error) error = write_to_files(buf_slice(&aof_log.pending));
    if (!error && and_sync) error = sync_now();
    if (error || aof_log.error) set_error(error);
    if (error) {
        torn = true;
        cut_torn_end();
        return false;
    }
    aof_log.size += aof_log.pending.len;
    empty_pending();
    if (!aof_log.interim) position.written = position.buffer;
    if (and_sync) {
        aof_log.synced_size = aof_log.size;
        position.synced = position.buffer;
    }
    return true;
}

static void sync_if_hurried(void);

void aof_log_flush(void) {
    if (aof_log.fd < 0) return;
    if (likely(!aof_log.pending.len || (!aof_log.error && write_pending(syncs(FSYNC_ALWAYS))))) {
        mark_keeper_reach(&keeper, journal_committed_mark());
    } else {
        mark_keeper_give_up(&keeper);
    }
    if (unlikely(position.synced < position.hurried)) sync_if_hurried();
}

bool aof_log_sync(void) {
    aof_log_settle();
    return aof_log.fd >= 0 && !aof_log.interim && write_pending(true);
}

/* Syncing in the background */

static void sync_file(job *j) {
    (void)j;
    background.error = file_sync(aof_log.fd);
}

static void sync_ended(job *j) {
    (void)j;
    if (background.error) {
        aof_log_distrust(background.error);
    } else {
        aof_log.synced_size = background.size;
        position.synced = background.position;
    }
}

bool aof_log_is_syncing(void) { return job_is_running(&background.job); }

static void start_sync(void) {
    background.job = (job){.work = sync_file, .done = sync_ended};
    background.size = aof_log.size;
    background.position = position.written;
    background.started_us = clock_monotonic_us();
    background.counted_late = false;
    job_start(&lane, &background.job);
}

void log_position_hurry(void) {
    position.hurried = log_position_now();
    aof_log_flush();
}

static void sync_if_hurried(void) {
    bool is_idle = !aof_log_is_syncing() && !job_is_running(&handover.job);
    if (position.written >= position.hurried && aof_log_is_live() && is_idle) start_sync();
}

static void sync_in_background(void) {
    int64_t waited = clock_monotonic_us() - background.started_us;
    if (aof_log_is_syncing()) {
        if (waited < LATE_SYNC_US || background.counted_late) return;
        log_notice("Asynchronous AOF fsync is taking too long (disk is busy?).");
        background.counted_late = true;
        aof_log.delayed_syncs++;
    } else if (waited >= SECOND_US - SECOND_US / settings.hz) { /* the next tick would be late */
        start_sync();
    }
}

void aof_log_reset_stats(void) { aof_log.delayed_syncs = 0; }

void aof_log_tick(void) {
    if (aof_log.fd < 0 || job_is_running(&handover.job)) return;
    if (aof_log.error) write_pending(syncs(FSYNC_ALWAYS));
    if (aof_log.suspect || aof_log.synced_size == aof_log.size) return;
    /* Under `always`, this is for what was written before that policy applied. */
    if (syncs(FSYNC_EVERYSEC) || syncs(FSYNC_ALWAYS)) sync_in_background();
}

/* Moving to a rewritten file */

uint64_t aof_log_mark(void) {
    seal_pending();
    if (aof_log.suspect) empty_pending(); /* no file will ever get it */
    sink.selected_db = -1;
    return aof_log.size + aof_log.pending.len;
}

static void publish_draft(job *j) {
    (void)j;
    /* What was copied from pages that a sync has lost is in doubt too. */
    handover.error = handover.follows_sync ? background.error : 0;
    if (!handover.error) handover.error = file_draft_publish(handover.draft, handover.path);
}

static void handover_ended(job *j) {
    (void)j;
    if (file_draft_is_renamed(handover.draft)) {
        use_file(handover.fd, handover.size, handover.synced_size);
        torn = handover.torn;
        size_t covered = handover.position > position.buffer ? (size_t)(handover.position - position.buffer) : 0;
        buf_drop_front(&aof_log.pending, covered);
        sealed_len -= covered;
        position.buffer += covered;
        if (handover.error) {
            aof_log_distrust(handover.error); /* a power cut could bring the old file back */
        } else {
            position.written = position.buffer;
            position.synced = handover.position;
            set_error(0);
        }
    } else {
        jobs_close(handover.fd);
    }
    handover.ended(handover.error);
}

void aof_log_hand_over(file_draft *draft, const char *path, uint64_t offset, uint64_t mark, void (*ended)(int error)) {
    aof_log_flush();
    int error = aof_log.suspect && mark < aof_log.size ? aof_log.error : 0;
    draft->pace = FILE_UNPACED;
    if (!error) error = file_draft_copy(draft, aof_log.fd, offset, aof_log.size);
    if (!error && (handover.fd = fcntl(draft->fd, F_DUPFD_CLOEXEC, 0)) < 0) error = errno;
    if (error) {
        ended(error);
        return;
    }
    handover.job = (job){.work = publish_draft, .done = handover_ended};
    handover.draft = draft;
    handover.path = path;
    handover.follows_sync = aof_log_is_syncing();
    handover.size = handover.synced_size = draft->size;
    /* After a failed write, the buffer may start with effects that the rewrite has captured. */
    handover.position = position.buffer + (mark > aof_log.size ? mark - aof_log.size : 0);
    handover.torn = false;
    handover.ended = ended;
    job_start(&lane, &handover.job);
}
