/* Every way in which the data is replaced by that of a file: at start-up, by DEBUG, and by a master's snapshot. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "base/log.h"
#include "base/rehearsal.h"
#include "exec/commit.h"
#include "os/child.h"
#include "os/jobs.h"
#include "persist/aof_lock.h"
#include "persist/aof_log.h"
#include "persist/aof_replay.h"
#include "persist/aof_rewrite.h"
#include "persist/aof_seal.h"
#include "persist/leftovers.h"
#include "persist/lineage.h"
#include "persist/loading.h"
#include "persist/persist.h"
#include "persist/snapshots.h"
#include "rdb/format.h"

static bool give_real_name(const char *converted) {
    if (rehearsing) return true;
    if (rename(converted, settings.appendfilename) == 0) return true; /* opening the log syncs the name */
    log_warning("Can't rename %s to %s: %s", converted, settings.appendfilename, strerror(errno));
    return false;
}

/* The new file waits under another name until the directory is out of the way, so that a crash at any point leaves one
 * form or the other, and never both. */
static bool convert_directory(const char *converted) {
    buf manifest = {0}, problem = {0};
    aof_parts parts = {0};
    bool listed = aof_parts_read(&parts, aof_directory_manifest(&manifest), &problem);
    if (listed) {
        log_notice("Converting %s to the single file %s", settings.appenddirname, settings.appendfilename);
    } else {
        log_warning("Can't read the AOF manifest %s: %s", manifest.data, buf_text(&problem));
    }
    bool loaded = listed && aof_replay_parts(&parts);
    aof_parts_free(&parts);
    buf_free(&manifest);
    buf_free(&problem);
    return loaded && aof_rewrite_to(converted) && aof_directory_retire() && give_real_name(converted);
}

static bool load_file(const char *path) {
    bool newer;
    if (!aof_replay_file(path, &newer)) return false;
    if (newer) log_warning("Converting %s to the plain format of 5.0", settings.appendfilename);
    return !newer || aof_rewrite_to(settings.appendfilename);
}

static bool load_for_aof(void) {
    char converted[PATH_MAX];
    snprintf(converted, sizeof converted, "%s.converting", settings.appendfilename);
    bool has_file = file_exists(settings.appendfilename), has_directory = aof_directory_exists();
    if (has_file && has_directory) {
        log_warning("Refusing to start: both %s and %s hold an append only file, and either may have the later writes. "
                    "Move the stale one away.",
                    settings.appendfilename, settings.appenddirname);
        return false;
    }
    if (has_directory) return convert_directory(converted);
    if (has_file) return load_file(settings.appendfilename);
    if (file_exists(converted))
        return give_real_name(converted) && load_file(rehearsing ? converted : settings.appendfilename);
    if (!file_exists(settings.dbfilename)) return true;
    log_warning("There is no append only file: loading the snapshot %s, and writing %s from it", settings.dbfilename,
                settings.appendfilename);
    loading_note_other_file();
    return snapshots_load_at_start() && aof_rewrite_to(settings.appendfilename);
}

static bool replace_log_from_snapshot(void) {
    log_warning("The snapshot %s is newer than the append only file: loading it, and writing %s from it",
                settings.dbfilename, settings.appendfilename);
    loading_note_other_file();
    if (!snapshots_load_at_start()) return false;
    lineage_before_replacing_log();
    return (!aof_directory_exists() || aof_directory_retire()) && aof_rewrite_to(settings.appendfilename);
}

static bool load_with_log_on(void) {
    const char *problem = aof_lock_take_at_start();
    if (problem) {
        log_warning("Can't use the append only file %s: %s", settings.appendfilename, problem);
        return false;
    }
    lineage_verdict verdict = lineage_judge(true);
    if (verdict == LINEAGE_UNRELATED) {
        log_warning(
            "Refusing to start: the snapshot %s was saved by a server that had not loaded the append only file, "
            "so each has writes that the other lacks. Move the unwanted one away.",
            settings.dbfilename);
        return false;
    }
    if (!(verdict == LINEAGE_SNAPSHOT_IS_LATER ? replace_log_from_snapshot() : load_for_aof())) return false;
    if (verdict == LINEAGE_SNAPSHOT_MAY_HAVE_MORE) {
        log_warning("The append only file may lack writes that the snapshot %s has. To load that, move the other away.",
                    settings.dbfilename);
        lineage_keep_copy(settings.dbfilename);
    }
    return aof_open_existing();
}

/* The log is then marked as left behind, and the snapshot takes over. */
static bool load_later_log(void) {
    log_warning(
        "`appendonly` is off, but %s has writes that no snapshot has: loading it. To start without them, move it away.",
        settings.appendfilename);
    loading_note_other_file();
    if (!load_file(settings.appendfilename)) return false;
    if (!rehearsing && aof_open_existing()) aof_log_finish();
    lineage_log_is_ours();
    bool had_snapshot = file_exists(settings.dbfilename);
    if (had_snapshot ? lineage_keep_copy(settings.dbfilename) : settings.save_count > 0) snapshots_schedule();
    return true;
}

static bool load_with_log_off(void) {
    if (lineage_judge(!aof_lock_take()) == LINEAGE_LOG_IS_LATER) return load_later_log();
    if (file_exists(settings.dbfilename)) return snapshots_load_at_start();
    if (file_exists(settings.appendfilename) || aof_directory_exists()) {
        log_warning("Starting empty: there is an append only file here, but `appendonly` is off");
    }
    return true;
}

bool persist_load(void) {
    jobs_setup();
    if (!rehearsing) leftovers_remove();
    bool loaded = settings.appendonly ? load_with_log_on() : load_with_log_off();
    if (!settings.appendonly) aof_lock_release();
    snapshots_mark_clean();
    return loaded;
}

const char *persist_reload_snapshot(bool saves_first) {
    rdb_summary summary;
    if (saves_first && !snapshots_save(SNAPSHOT_READ_SOON)) return "ERR";
    keyspace_make_way_for_modules();
    if (!snapshots_load(settings.dbfilename, &(rdb_load_options){.keep_expired = true}, &summary)) {
        return "ERR Error trying to load the RDB dump";
    }
    /* A load drops the keys whose time has passed, and here the AOF and the replicas have to be told. */
    for (int i = 0; i < live_keyspace.count; i++) {
        while (db_expire_one(live_db(i))) continue;
    }
    log_warning("DB reloaded by DEBUG RELOAD");
    return NULL;
}

const char *persist_reload_aof(void) {
    bool newer;
    if (journal_has_effects()) return "ERR DEBUG LOADAOF can't follow a write in the same transaction";
    if (settings.appendonly && !aof_log_sync()) return "ERR The append only file is not up to date";
    keyspace_make_way_for_modules();
    if (!aof_replay_file(settings.appendfilename, &newer)) return "ERR Error trying to load the AOF, check the logs";
    snapshots_mark_clean();
    log_warning("Append Only File loaded by DEBUG LOADAOF");
    return NULL;
}

/* The old log must not go on, since it has other data. If there was one, writes stay refused until a rewrite. */
static void abandon_log(int error) {
    log_warning("Can't make the master's snapshot the start of %s: %s", settings.appendfilename, strerror(error));
    if (aof_log.fd >= 0) aof_log_distrust(error);
}

/* As the preamble, the file makes the master's writes durable from the first one on, whatever its format. */
static void keep_as_log(file_draft *draft, const rdb_summary *summary) {
    int error = summary->size == draft->size || ftruncate(draft->fd, (off_t)summary->size) == 0 ? 0 : errno;
    if (!error) error = aof_seal_write(draft, aof_seal_of(0, 0));
    if (!error) lineage_before_replacing_log();
    if (!error) error = file_draft_publish(draft, settings.appendfilename);
    if (error || !aof_open_existing()) {
        abandon_log(error ? error : EIO);
    } else if (summary->version > RDB_VERSION || !settings.aof_use_rdb_preamble) {
        aof_rewrite_demand_conversion();
    }
    snapshots_schedule();
}

/* It says nothing true of a log that lies here, so then it is soon replaced by one of our own. */
static void keep_as_snapshot(file_draft *draft, const rdb_summary *summary) {
    int error = summary->version > RDB_VERSION ? 0 : file_draft_publish(draft, settings.dbfilename);
    if (error) log_warning("Can't keep the master's snapshot as %s: %s", settings.dbfilename, strerror(error));
    if (!error && file_draft_is_renamed(draft)) snapshots_mark_clean();
    if (error || !file_draft_is_renamed(draft) || file_exists(settings.appendfilename)) snapshots_schedule();
}

bool persist_adopt_snapshot(file_draft *draft, rdb_summary *summary) {
    bool loaded = snapshots_load(draft->path, &(rdb_load_options){.keep_expired = true}, summary);
    if (loaded) {
        child_cancel();
        aof_rewrite_cancel();
        aof_log_flush();
        (settings.appendonly ? keep_as_log : keep_as_snapshot)(draft, summary);
        commit_all();
    }
    file_draft_discard(draft);
    return loaded;
}
