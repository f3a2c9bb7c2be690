#include "persist/aof_rewrite.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "client/latency.h"
#include "exec/commit.h"
#include "os/child.h"
#include "os/file.h"
#include "persist/aof_directory.h"
#include "persist/aof_log.h"
#include "rdb/rewrite_commands.h"
#include "rdb/snapshot.h"

enum { NEARLY_CAUGHT_UP = 64 << 10, MOST_CATCH_UP_ROUNDS = 16, LONGEST_RETRY_SECONDS = 5 };

static struct {
    file_draft draft;
    uint64_t mark;       /* where the log stood at the fork */
    uint64_t *copied_to; /* how far the child has copied the log; shared with it */
} running;

static struct {
    bool scheduled;
    int64_t failures; /* in a row */
    int64_t failed_at_us, last_seconds;
    size_t last_copied_bytes;
    uint64_t base_size;
} history = {.last_seconds = -1};

void aof_rewrite_schedule(void) { history.scheduled = true; }

static int open_draft(file_draft *draft, const char *prefix) {
    char name[64];
    snprintf(name, sizeof name, "%s-%d.aof", prefix, (int)getpid());
    return file_draft_open(draft, name, settings.aof_rewrite_incremental_fsync ? FILE_PACED : FILE_UNPACED);
}

static int write_data(file_draft *draft) {
    rdb_out out = rdb_out_to(file_draft_write, draft);
    if (settings.aof_use_rdb_preamble) {
        rdb_save(&out, &(rdb_save_options){.aof_preamble = true});
    } else {
        rewrite_keyspace(&out);
    }
    return rdb_out_finish(&out);
}

bool aof_rewrite_to(const char *name) {
    file_draft draft;
    int error = open_draft(&draft, "temp-rewriteaof");
    if (!error) error = write_data(&draft);
    if (!error) error = file_draft_publish(&draft, name);
    file_draft_discard(&draft);
    if (error) log_warning("Write error writing append only file on disk: %s", strerror(error));
    return !error;
}

/* Left beside the file that has taken its place, it would stop the next start. */
static void retire_stale_directory(void) {
    if (aof_directory_exists()) aof_directory_retire();
}

bool aof_open_existing(void) {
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
    aof_log_use(fd, size, 0);
    history.base_size = size;
    retire_stale_directory();
    return true;
}

static int copy_log_up_to(uint64_t end) {
    uint64_t start = *running.copied_to;
    *running.copied_to = max_size(start, end);
    return file_draft_copy(&running.draft, aof_log.fd, start, end);
}

static bool rewrite_in_child(void *context) {
    (void)context;
    int error = write_data(&running.draft);
    if (!error) error = file_sync(running.draft.fd);
    for (int round = 0; !error && aof_log.fd >= 0 && round < MOST_CATCH_UP_ROUNDS; round++) {
        uint64_t end = aof_log_shared_size();
        if (end < *running.copied_to + NEARLY_CAUGHT_UP) break;
        error = copy_log_up_to(end);
        if (!error) error = file_sync(running.draft.fd);
    }
    if (error) log_warning("Write error writing append only file on disk: %s", strerror(error));
    return !error;
}

/* Completes the child's file, gives it the real name and moves the log to it. */
static int switch_log(void) {
    aof_log_settle();
    if (aof_log.suspect && running.mark < aof_log.size) return aof_log.error; /* what was copied is in doubt too */
    uint64_t size = 0;
    int error = copy_log_up_to(aof_log.size);
    if (!error) error = file_size(running.draft.fd, &size);
    if (error) return error;
    int fd = fcntl(running.draft.fd, F_DUPFD_CLOEXEC, 0);
    if (fd < 0) return errno;

    error = file_draft_publish(&running.draft, settings.appendfilename);
    bool renamed = !running.draft.path[0];
    if (!renamed) {
        close(fd);
        return error;
    }
    aof_log_use(fd, size, running.mark > aof_log.size ? (size_t)(running.mark - aof_log.size) : 0);
    history.base_size = size;
    if (error) aof_log_distrust(error); /* a power cut could bring the old file back */
    return error;
}

static void clean_up(bool failed) {
    file_draft_discard(&running.draft);
    if (aof_log.interim) aof_log_close();
    if (!failed) return;
    history.failures++;
    history.failed_at_us = clock_monotonic_us();
}

static bool finish(void) {
    int64_t started = clock_monotonic_us();
    int error = aof_log.fd >= 0 ? switch_log() : file_draft_publish(&running.draft, settings.appendfilename);
    latency_consider("aof-rewrite-diff-write", clock_monotonic_us() - started);
    if (error) {
        log_warning("Error trying to put the rewritten AOF in place: %s", strerror(error));
        return false;
    }
    retire_stale_directory();
    history.failures = 0;
    log_notice("Background AOF rewrite finished successfully");
    return true;
}

static void child_ended(void *context, const child_outcome *outcome) {
    (void)context;
    history.last_seconds = outcome->seconds;
    if (outcome->succeeded) {
        log_notice("Background AOF rewrite terminated with success");
        history.last_copied_bytes = outcome->copied_bytes;
    } else if (outcome->signal && !outcome->cancelled) {
        log_warning("Background AOF rewrite terminated by signal %d", outcome->signal);
    } else if (!outcome->cancelled) {
        log_warning("Background AOF rewrite terminated with error");
    }
    clean_up(outcome->succeeded ? !finish() : !outcome->cancelled);
}

static int fork_rewrite(void) {
    int error = open_draft(&running.draft, "temp-rewriteaof-bg");
    if (error) return error;
    if (!running.copied_to) running.copied_to = child_shared_memory(sizeof *running.copied_to);
    commit_effects_to_aof();
    if (settings.appendonly && aof_log.fd < 0) error = aof_log_open_interim();
    if (error) return error;
    *running.copied_to = running.mark = aof_log_mark();
    int keep[] = {running.draft.fd, aof_log.fd};
    return child_start(&(child_task){.kind = CHILD_REWRITE,
                                     .run = rewrite_in_child,
                                     .ended = child_ended,
                                     .keep = keep,
                                     .keep_count = aof_log.fd >= 0 ? 2 : 1});
}

bool aof_rewrite_start(void) {
    history.scheduled = false;
    int error = fork_rewrite();
    if (error) {
        log_warning("Can't rewrite append only file in background: %s", strerror(error));
        clean_up(true);
        return false;
    }
    log_notice("Background append only file rewriting started by pid %d", child_pid());
    return true;
}

void aof_rewrite_cancel(void) {
    history.scheduled = false;
    if (child_running() != CHILD_REWRITE) return;
    log_notice("Killing running AOF rewrite child: %d", child_pid());
    child_cancel();
}

static bool log_needs_rewrite(void) { return settings.appendonly && (aof_log.fd < 0 || aof_log.suspect); }

static bool has_grown_enough(void) {
    if (aof_log.fd < 0 || !settings.auto_aof_rewrite_percentage) return false;
    double growth = 100.0 * (double)aof_log.size / (double)max_size(history.base_size, 1) - 100;
    if (aof_log.size <= (uint64_t)settings.auto_aof_rewrite_min_size) return false;
    if (growth < (double)settings.auto_aof_rewrite_percentage) return false;
    log_notice("Starting automatic rewriting of AOF on %.0f%% growth", growth);
    return true;
}

void aof_rewrite_tick(void) {
    if (child_running()) return;
    int64_t pause_us = min_i64(history.failures, LONGEST_RETRY_SECONDS) * 1000000;
    bool may_retry = clock_monotonic_us() - history.failed_at_us >= pause_us;
    if (history.scheduled || (may_retry && (log_needs_rewrite() || has_grown_enough()))) aof_rewrite_start();
}

void aof_info(buf *out) {
    bool rewriting = child_running() == CHILD_REWRITE;
    bool scheduled = history.scheduled || (!rewriting && log_needs_rewrite());
    buf_printf(out, "aof_enabled:%d\r\n", settings.appendonly);
    buf_printf(out, "aof_rewrite_in_progress:%d\r\n", rewriting);
    buf_printf(out, "aof_rewrite_scheduled:%d\r\n", scheduled);
    buf_printf(out, "aof_last_rewrite_time_sec:%" PRId64 "\r\n", history.last_seconds);
    buf_printf(out, "aof_current_rewrite_time_sec:%" PRId64 "\r\n", rewriting ? child_seconds() : -1);
    buf_printf(out, "aof_last_bgrewrite_status:%s\r\n", history.failures ? "err" : "ok");
    buf_printf(out, "aof_last_write_status:%s\r\n", aof_log.error ? "err" : "ok");
    buf_printf(out, "aof_last_cow_size:%zu\r\n", history.last_copied_bytes);
    if (!settings.appendonly) return;
    buf_printf(out, "aof_current_size:%" PRIu64 "\r\n", aof_log.size);
    buf_printf(out, "aof_base_size:%" PRIu64 "\r\n", history.base_size);
    buf_printf(out, "aof_pending_rewrite:%d\r\n", scheduled);
    buf_printf(out, "aof_buffer_length:%zu\r\n", aof_log.pending.len);
    buf_add_text(out, "aof_rewrite_buffer_length:0\r\n"); /* rewrites have no buffer */
    buf_printf(out, "aof_pending_bio_fsync:%d\r\n", aof_log.syncing);
    buf_printf(out, "aof_delayed_fsync:%" PRIu64 "\r\n", aof_log.delayed_syncs);
}
