#include "persist/aof_rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rehearsal.h"
#include "client/latency.h"
#include "exec/exec.h"
#include "os/child.h"
#include "os/jobs.h"
#include "persist/aof_directory.h"
#include "persist/aof_lock.h"
#include "persist/aof_log.h"
#include "persist/aof_seal.h"
#include "persist/lineage.h"
#include "persist/positions.h"
#include "rdb/crc64.h"
#include "rdb/rewrite_commands.h"
#include "rdb/snapshot.h"

enum { COPY_STEP = 32 << 20, NEARLY_CAUGHT_UP = 64 << 10, MOST_LAST_STEPS = 16, LONGEST_RETRY_SECONDS = 5 };

static struct {
    enum { IDLE, DEFERRED, WRITING, FINISHING } stage;
    file_draft draft;
    char path[PATH_MAX]; /* absolute, since a job must not depend on `dir` */
    uint64_t mark;       /* where the log stood at the fork */
    int64_t started_us;
    bool cancelled;

    job job;
    int error, log_fd;
    uint64_t copied_to, step_end; /* offsets in the log */
    bool step_syncs;
    int last_steps; /* that were taken since the one that synced */
} running;

static struct {
    bool scheduled, needs_conversion;
    int64_t failures; /* in a row */
    uint64_t all_failures;
    int64_t failed_at_us, last_seconds;
    size_t last_copied_bytes;
    uint64_t base_size;
} history = {.last_seconds = -1};

bool aof_rewrite_in_progress(void) { return running.stage != IDLE; }
uint64_t aof_rewrite_failures(void) { return history.all_failures; }
void aof_rewrite_schedule(void) { history.scheduled = true; }
void aof_rewrite_demand_conversion(void) { history.needs_conversion = true; }
bool aof_needs_conversion(void) { return history.needs_conversion; }

/* Writing the data */

static int open_draft(file_draft *draft, const char *prefix) {
    char name[64];
    snprintf(name, sizeof name, "%s-%d.aof", prefix, (int)getpid());
    return file_draft_open(draft, name, settings.aof_rewrite_incremental_fsync ? FILE_PACED : FILE_UNPACED);
}

typedef struct {
    file_draft *draft;
    uint64_t crc;
} summed_draft;

static int write_summed(void *context, slice bytes) {
    summed_draft *to = context;
    to->crc = crc64_update(to->crc, bytes);
    return file_draft_write(to->draft, bytes);
}

/* A preamble has a checksum of its own, so the seal after it covers nothing. */
static int write_data(file_draft *draft) {
    summed_draft summed = {draft, 0};
    bool preamble = settings.aof_use_rdb_preamble;
    rdb_out out = preamble ? rdb_out_to(file_draft_write, draft) : rdb_out_to(write_summed, &summed);
    if (preamble) {
        rdb_save(&out, &(rdb_save_options){.aof_preamble = true});
    } else {
        rewrite_keyspace(&out);
    }
    int error = rdb_out_finish(&out);
    aof_seal seal = aof_seal_of(preamble ? 0 : draft->size, summed.crc);
    return error ? error : aof_seal_write(draft, settings.appendonly ? seal : aof_seal_disowned(seal));
}

static int write_whole(const char *name) {
    file_draft draft;
    int error = open_draft(&draft, "temp-rewriteaof");
    if (!error) error = write_data(&draft);
    if (!error) error = file_draft_publish(&draft, name);
    file_draft_discard(&draft);
    return error;
}

bool aof_rewrite_to(const char *name) {
    int error = rehearsing ? rehearse_naming(name) : write_whole(name);
    if (error) log_warning("Write error writing append only file on disk: %s", strerror(error));
    return !error;
}

static void adopt_file(void) {
    history.base_size = aof_log.size;
    history.needs_conversion = false;
    /* Left beside the file that has taken its place, it would stop the next start. */
    if (aof_directory_exists()) aof_directory_retire();
    lineage_log_is_ours();
}

bool aof_open_existing(void) {
    if (rehearsing) {
        int refusal = rehearse_write(settings.appendfilename);
        if (refusal) log_warning("Can't open the append-only file: %s", strerror(refusal));
        return !refusal;
    }
    uint64_t size = 0;
    int fd = open(settings.appendfilename, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0644);
    int error = fd < 0 ? errno : file_size(fd, &size);
    if (!error) error = file_sync(fd);
    if (!error) error = file_sync_name(settings.appendfilename);
    if (error) {
        log_warning("Can't open the append-only file: %s", strerror(error));
        if (fd >= 0) close(fd);
        return false;
    }
    aof_log_close();
    aof_log_open(fd, size);
    adopt_file();
    return true;
}

/* A rewrite in the background, from its end to its start */

static void clean_up(bool failed) {
    running.stage = IDLE;
    file_draft_discard(&running.draft);
    if (aof_log.interim) aof_log_close();
    if (aof_log.fd < 0 && !settings.appendonly) aof_lock_release();
    if (!failed) return;
    history.failures++;
    history.all_failures++;
    history.failed_at_us = clock_monotonic_us();
}

static void published(int error) {
    if (error) {
        log_warning("Error trying to put the rewritten AOF in place: %s", strerror(error));
    } else {
        adopt_file();
        history.failures = 0;
        log_notice("Background AOF rewrite finished successfully");
    }
    clean_up(error != 0);
}

static void start_job(void (*work)(job *j), void (*done)(job *j)) {
    static job_lane lane;
    running.job = (job){.work = work, .done = done};
    job_start(&lane, &running.job);
}

static void publish_alone(job *j) {
    (void)j;
    running.error = file_draft_publish(&running.draft, running.path);
}

static void published_alone(job *j) {
    (void)j;
    published(running.error);
}

static void copy_step(job *j) {
    (void)j;
    running.error = file_draft_copy(&running.draft, running.log_fd, running.copied_to, running.step_end);
    if (!running.error && running.step_syncs) running.error = file_sync(running.draft.fd);
}

static void hand_over(void) {
    int64_t started = clock_monotonic_us();
    aof_log_hand_over(&running.draft, running.path, running.copied_to, running.mark, published);
    latency_consider("aof-rewrite-diff-write", clock_monotonic_us() - started);
}

/* The bulk is copied and synced, so that the hand-over's own sync is short. Then comes what was logged meanwhile. */
static void catch_up(job *j) {
    (void)j;
    running.copied_to = running.step_end;
    running.last_steps += running.step_syncs || running.last_steps;
    if (running.cancelled) {
        clean_up(false);
    } else if (running.error) {
        published(running.error);
    } else if (aof_log.size < running.copied_to + NEARLY_CAUGHT_UP || running.last_steps > MOST_LAST_STEPS) {
        hand_over();
    } else {
        running.step_end = min_size(aof_log.size, running.copied_to + COPY_STEP);
        running.step_syncs = !running.last_steps && running.step_end == aof_log.size;
        start_job(copy_step, catch_up);
    }
}

static void finish(void) {
    running.stage = FINISHING;
    lineage_before_replacing_log();
    if (aof_log.fd < 0) {
        start_job(publish_alone, published_alone);
        return;
    }
    running.error = file_size(running.draft.fd, &running.draft.size);
    running.draft.flushed = running.draft.size;
    running.log_fd = aof_log.fd;
    running.step_end = running.mark;
    running.step_syncs = running.cancelled = false;
    running.last_steps = 0;
    catch_up(NULL);
}

static void child_ended(void *context, const child_outcome *outcome) {
    (void)context;
    history.last_seconds = outcome->seconds;
    if (outcome->succeeded) {
        log_notice("Background AOF rewrite terminated with success");
        history.last_copied_bytes = outcome->copied_bytes;
        finish();
        return;
    }
    if (outcome->signal && !outcome->cancelled) {
        log_warning("Background AOF rewrite terminated by signal %d", outcome->signal);
    } else if (!outcome->cancelled) {
        log_warning("Background AOF rewrite terminated with error");
    }
    clean_up(!outcome->cancelled);
}

static bool rewrite_in_child(void *context) {
    (void)context;
    int error = write_data(&running.draft);
    if (!error) error = file_sync(running.draft.fd);
    if (error) log_warning("Write error writing append only file on disk: %s", strerror(error));
    return !error;
}

static int fork_rewrite(void) {
    int error = open_draft(&running.draft, "temp-rewriteaof-bg");
    if (!error) error = file_full_path(running.path, settings.appendfilename);
    if (!error && settings.appendonly && aof_log.fd < 0) error = aof_log_open_interim();
    if (error) return error;
    running.mark = aof_log_mark();
    return child_start(&(child_task){.kind = CHILD_REWRITE,
                                     .run = rewrite_in_child,
                                     .ended = child_ended,
                                     .keep = &running.draft.fd,
                                     .keep_count = 1});
}

/* With the log closed, a transaction's writes so far leave no trace to go by. */
static bool may_split_transaction(void) { return exec_in_transaction() && (journal_has_effects() || aof_log.fd < 0); }

bool aof_rewrite_start(void) {
    history.scheduled = false;
    running.started_us = clock_monotonic_us();
    running.draft = (file_draft){.fd = -1};
    const char *problem = aof_lock_take();
    if (!problem && may_split_transaction()) {
        running.stage = DEFERRED;
        return true;
    }
    int error = problem ? 0 : fork_rewrite();
    if (problem || error) {
        log_warning("Can't rewrite append only file in background: %s", problem ? problem : strerror(error));
        clean_up(true);
        return false;
    }
    running.stage = WRITING;
    log_notice("Background append only file rewriting started by pid %d", child_pid());
    return true;
}

void aof_rewrite_end_turn(void) {
    if (likely(running.stage != DEFERRED)) return;
    running.stage = IDLE;
    history.scheduled = true;
    if (!child_running()) aof_rewrite_start();
}

void aof_rewrite_cancel(void) {
    history.scheduled = false;
    if (running.stage == DEFERRED) {
        clean_up(false);
    } else if (running.stage == WRITING) {
        log_notice("Killing running AOF rewrite child: %d", child_pid());
        child_cancel();
    } else if (running.stage == FINISHING) {
        running.cancelled = true;
        job_wait(&running.job);
        aof_log_settle();
    }
}

void aof_rewrite_yield_to_snapshot(void) {
    if (aof_log.fd >= 0 || running.stage < WRITING) return;
    bool must_repeat = running.stage == WRITING;
    aof_rewrite_cancel();
    history.scheduled = must_repeat;
}

static bool log_needs_rewrite(void) {
    return settings.appendonly && (aof_log.fd < 0 || aof_log.suspect || history.needs_conversion);
}

static bool has_grown_enough(void) {
    if (aof_log.fd < 0 || !settings.auto_aof_rewrite_percentage) return false;
    double growth = 100.0 * (double)aof_log.size / (double)max_size(history.base_size, 1) - 100;
    if (aof_log.size <= (uint64_t)settings.auto_aof_rewrite_min_size) return false;
    if (growth < (double)settings.auto_aof_rewrite_percentage) return false;
    log_notice("Starting automatic rewriting of AOF on %.0f%% growth", growth);
    return true;
}

void aof_rewrite_tick(void) {
    if (child_running() || aof_rewrite_in_progress()) return;
    int64_t pause_us = min_i64(history.failures, LONGEST_RETRY_SECONDS) * 1000000;
    bool may_retry = clock_monotonic_us() - history.failed_at_us >= pause_us;
    if (history.scheduled || (may_retry && (log_needs_rewrite() || has_grown_enough()))) aof_rewrite_start();
}

void aof_info(buf *out) {
    bool rewriting = aof_rewrite_in_progress();
    int64_t seconds = rewriting ? (clock_monotonic_us() - running.started_us) / 1000000 : -1;
    bool scheduled = history.scheduled || (!rewriting && log_needs_rewrite());
    buf_printf(out, "aof_enabled:%d\r\n", settings.appendonly);
    buf_printf(out, "aof_rewrite_in_progress:%d\r\n", rewriting);
    buf_printf(out, "aof_rewrite_scheduled:%d\r\n", scheduled);
    buf_printf(out, "aof_last_rewrite_time_sec:%" PRId64 "\r\n", history.last_seconds);
    buf_printf(out, "aof_current_rewrite_time_sec:%" PRId64 "\r\n", seconds);
    buf_printf(out, "aof_last_bgrewrite_status:%s\r\n", history.failures ? "err" : "ok");
    buf_printf(out, "aof_last_write_status:%s\r\n", aof_log.error ? "err" : "ok");
    buf_printf(out, "aof_last_cow_size:%zu\r\n", history.last_copied_bytes);
    if (!settings.appendonly) return;
    buf_printf(out, "aof_current_size:%" PRIu64 "\r\n", aof_log.size);
    buf_printf(out, "aof_base_size:%" PRIu64 "\r\n", history.base_size);
    buf_printf(out, "aof_pending_rewrite:%d\r\n", scheduled);
    buf_printf(out, "aof_buffer_length:%zu\r\n", aof_log.pending.len);
    buf_add_text(out, "aof_rewrite_buffer_length:0\r\n"); /* rewrites have no buffer */
    buf_printf(out, "aof_pending_bio_fsync:%d\r\n", aof_log_is_syncing());
    buf_printf(out, "aof_delayed_fsync:%" PRIu64 "\r\n", aof_log.delayed_syncs);
    buf_printf(out, "aof_unsynced_bytes:%" PRIu64 "\r\n", log_position_now() - log_position_synced());
    buf_printf(out, "aof_unconfirmed_bytes:%" PRIu64 "\r\n", log_position_now() - log_position_safe());
}
