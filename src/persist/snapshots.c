#include "persist/snapshots.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/gates.h"
#include "os/child.h"
#include "persist/aof_lock.h"
#include "persist/aof_log.h"
#include "persist/aof_rewrite.h"
#include "persist/lineage.h"
#include "persist/loading.h"
#include "persist/positions.h"

enum { RETRY_AFTER_MS = 5000, IMPLIED_RETRY_AFTER_MS = 60000, DRAFT_NAME_SIZE = 32 };

static persist_replication_hooks replication;
static buf log_note; /* for the latest snapshot that was begun */

static struct {
    uint64_t dirty; /* journal_dirty when the data was captured */
    int64_t at_ms;
} last_save;

snapshot_counters snapshots_stats;

static struct {
    void (*ended)(bool succeeded);
    buf path; /* that the child writes */
    uint64_t dirty;
    int64_t tried_at_ms, last_seconds;
    size_t last_copied_bytes;
    bool scheduled;
} background = {.last_seconds = -1};

void persist_set_replication_hooks(persist_replication_hooks hooks) {
    replication = hooks;
    loading_on_pause(hooks.loading);
}

void snapshots_schedule(void) { background.scheduled = true; }
int64_t snapshots_last_save_time(void) { return last_save.at_ms / 1000; }

static void record_save(uint64_t dirty) {
    last_save.dirty = dirty;
    last_save.at_ms = clock_wall_us() / 1000;
    gate_set(GATE_SNAPSHOT_FAILED, false);
}

void snapshots_mark_clean(void) { record_save(journal_dirty()); }

/* In the midst of a transaction, or of a command from the master, the data matches no position in the stream. */
static bool data_is_ahead_of_stream(void) {
    return journal_has_effects() || (exec_current() && call_is_replay(exec_current()));
}

static int write_snapshot(rdb_sink *sink, void *context, slice note) {
    rdb_position position;
    bool placed = !data_is_ahead_of_stream() && replication.position && replication.position(&position);
    rdb_out out = rdb_out_to(sink, context);
    rdb_save(&out, &(rdb_save_options){.position = placed ? &position : NULL, .log_note = note});
    return rdb_out_finish(&out);
}

static int write_to_descriptor(void *fd, slice bytes) { return file_write_all(*(const int *)fd, bytes); }

bool persist_write_snapshot(int fd) { return write_snapshot(write_to_descriptor, &fd, SLICE("")) == 0; }

static const char *draft_name(char name[DRAFT_NAME_SIZE], int pid) {
    snprintf(name, DRAFT_NAME_SIZE, "temp-%d.rdb", pid);
    return name;
}

void snapshots_cancel(void) {
    if (child_running() == CHILD_SNAPSHOT) child_cancel();
}

/* A live log wins over the snapshot at the next start, so a power cut must not leave it with less. */
static void note_log(bool in_background) {
    if (aof_log_is_live() && !in_background) aof_log_sync();
    if (aof_log_is_live() && in_background && !settings.no_appendfsync_on_rewrite) log_position_hurry();
    aof_rewrite_yield_to_snapshot();
    lineage_write_note(&log_note);
}

static bool save(snapshot_use use) {
    char name[DRAFT_NAME_SIZE], directory[PATH_MAX];
    file_draft draft;
    file_pace pace = use == SNAPSHOT_READ_SOON ? FILE_PACED : FILE_PACED_UNCACHED;
    int error =
        file_draft_open(&draft, draft_name(name, getpid()), settings.rdb_save_incremental_fsync ? pace : FILE_UNPACED);
    if (error) {
        log_warning("Failed opening the RDB file %s (in server root dir %s) for saving: %s", settings.dbfilename,
                    getcwd(directory, sizeof directory) ? directory : "unknown", strerror(error));
        return false;
    }
    error = write_snapshot(file_draft_write, &draft, buf_slice(&log_note));
    if (!error) error = file_draft_publish(&draft, settings.dbfilename);
    if (error) {
        file_draft_discard(&draft);
        log_warning("Write error saving DB on disk: %s", strerror(error));
        return false;
    }
    log_notice("DB saved on disk");
    snapshots_mark_clean();
    return true;
}

bool snapshots_save(snapshot_use use) {
    snapshots_stats.saved_in_foreground++;
    snapshots_cancel(); /* a child would put older data over this, or have this taken for its own */
    note_log(false);
    return save(use);
}

static bool save_in_child(void *context) {
    (void)context;
    return save(background.ended ? SNAPSHOT_READ_SOON : SNAPSHOT_FOR_LATER);
}

static void name_snapshot(buf *path) {
    char directory[PATH_MAX];
    path->len = 0;
    buf_printf(path, "%s/%s", getcwd(directory, sizeof directory) ? directory : "", settings.dbfilename);
}

static bool dbfilename_is_childs_file(void) {
    buf path = {0};
    name_snapshot(&path);
    bool same = slice_equal(buf_slice(&path), buf_slice(&background.path));
    if (!same) log_warning("`dir` or `dbfilename` changed during the save, so replicas have to ask for another");
    buf_free(&path);
    return same;
}

/* It is in the folder that `dir` was at the fork. */
static void remove_draft_of(int pid) {
    char name[DRAFT_NAME_SIZE], path[PATH_MAX];
    const char *saved = buf_text(&background.path);
    snprintf(path, sizeof path, "%.*s/%s", (int)(strrchr(saved, '/') - saved), saved, draft_name(name, pid));
    unlink(path);
}

static void child_ended(void *context, const child_outcome *outcome) {
    (void)context;
    background.last_seconds = outcome->seconds;
    if (outcome->succeeded) {
        log_notice("Background saving terminated with success");
        background.last_copied_bytes = outcome->copied_bytes;
        record_save(background.dirty);
    } else {
        remove_draft_of(outcome->pid);
        if (outcome->signal) {
            log_warning("Background saving terminated by signal %d", outcome->signal);
        } else if (!outcome->cancelled) {
            log_warning("Background saving error");
        }
        if (!outcome->cancelled) gate_set(GATE_SNAPSHOT_FAILED, true);
    }
    if (background.ended) background.ended(outcome->succeeded && dbfilename_is_childs_file());
}

bool persist_start_snapshot(void (*ended)(bool succeeded)) {
    if (ended)
        commit_effects_to_replicas(); /* a replica will be sent what follows, so nothing earlier may be left to send */
    note_log(true);
    name_snapshot(&background.path);
    background.ended = ended;
    background.dirty = journal_dirty();
    background.tried_at_ms = clock_now();
    int error = child_start(&(child_task){.kind = CHILD_SNAPSHOT, .run = save_in_child, .ended = child_ended});
    if (error) {
        log_warning("Can't save in background: fork: %s", strerror(error));
        gate_set(GATE_SNAPSHOT_FAILED, true);
        return false;
    }
    background.scheduled = false;
    log_notice("Background saving started by pid %d", child_pid());
    return true;
}

static bool save_point_is_reached(void) {
    int64_t changes = (int64_t)(journal_dirty() - last_save.dirty), seconds = (clock_now() - last_save.at_ms) / 1000;
    for (size_t i = 0; i < settings.save_count; i++) {
        const save_point *point = &settings.save[i];
        if (changes < point->changes || seconds < point->seconds) continue;
        log_notice("%" PRId64 " changes in %" PRId64 " seconds. Saving...", point->changes, point->seconds);
        return true;
    }
    return false;
}

void snapshots_tick(void) {
    if (child_running() || aof_rewrite_in_progress()) return;
    int64_t pause_ms = settings.save_is_implied ? IMPLIED_RETRY_AFTER_MS : RETRY_AFTER_MS;
    if (gate_is_closed(GATE_SNAPSHOT_FAILED) && clock_now() - background.tried_at_ms < pause_ms) return;
    /* While a failure stops writes, no save point would ever be reached, so the retry does not wait for one. */
    if (background.scheduled || gate_snapshot_stops_writes() || save_point_is_reached()) persist_start_snapshot(NULL);
}

bool snapshots_load(const char *path, const rdb_load_options *options, rdb_summary *summary) {
    rdb_in in;
    int error = rdb_in_open(&in, path);
    if (error) {
        log_warning("Can't open the snapshot %s: %s", path, strerror(error));
        return false;
    }
    keyspace side = keyspace_new();
    loading_begin(in.size);
    loading_follow(&in);
    bool loaded = rdb_load(&in, &side, options, summary);
    double seconds = loading_end();
    if (loaded) {
        keyspace_install(&side);
        loading_note_snapshot(summary);
        snapshots_stats.last_expired_keys = options->keep_expired ? 0 : summary->expired_keys;
        snapshots_stats.last_loaded_keys = summary->keys - snapshots_stats.last_expired_keys;
        log_notice("DB loaded from disk: %.3f seconds", seconds);
    } else {
        keyspace_discard(&side);
        if (in.fault == RDB_FAULT_CUT) log_warning("Short read or OOM loading DB: the file is incomplete");
        log_warning("Can't load the snapshot %s, at offset %" PRIu64 ": %s", path, in.failed_at, in.problem);
    }
    rdb_in_close(&in);
    return loaded;
}

bool snapshots_load_at_start(void) {
    rdb_summary summary;
    if (!snapshots_load(settings.dbfilename, &(rdb_load_options){.keep_expired = role_is_replica()}, &summary)) {
        log_warning("Fatal error loading the DB: %s. Exiting.",
                    strerror(access(settings.dbfilename, R_OK) == 0 ? EINVAL : errno));
        return false;
    }
    struct stat status;
    if (aof_name_is_snapshots() && stat(settings.dbfilename, &status) == 0 && (uint64_t)status.st_size > summary.size) {
        log_warning("Refusing to start: `dbfilename` names the append only file, whose commands a save would erase.");
        return false;
    }
    const rdb_position *position = &summary.position;
    if (position->id[0] && position->stream_db >= 0 && replication.position_loaded)
        replication.position_loaded(position);
    return true;
}

void snapshots_info(buf *out) {
    bool saving = child_running() == CHILD_SNAPSHOT || child_running() == CHILD_TRANSFER;
    buf_printf(out, "rdb_changes_since_last_save:%" PRIu64 "\r\n", journal_dirty() - last_save.dirty);
    buf_printf(out, "rdb_bgsave_in_progress:%d\r\n", saving);
    buf_printf(out, "rdb_last_save_time:%" PRId64 "\r\n", snapshots_last_save_time());
    buf_printf(out, "rdb_last_bgsave_status:%s\r\n", gate_is_closed(GATE_SNAPSHOT_FAILED) ? "err" : "ok");
    buf_printf(out, "rdb_last_bgsave_time_sec:%" PRId64 "\r\n", background.last_seconds);
    buf_printf(out, "rdb_current_bgsave_time_sec:%" PRId64 "\r\n", saving ? child_seconds() : -1);
    buf_printf(out, "rdb_last_cow_size:%zu\r\n", background.last_copied_bytes);
}
