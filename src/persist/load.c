/* Every way in which the data is replaced by that of a file: at start-up, by DEBUG, and by a master's snapshot. */
#include <errno.h>
#include <stdio.h>

#include "base/log.h"
#include "exec/commit.h"
#include "os/child.h"
#include "persist/aof_log.h"
#include "persist/aof_replay.h"
#include "persist/aof_rewrite.h"
#include "persist/persist.h"
#include "persist/snapshots.h"
#include "rdb/format.h"

static bool give_real_name(const char *converted) {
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

static bool load_single_file(void) {
    bool newer;
    if (!aof_replay_file(settings.appendfilename, &newer)) return false;
    if (newer) log_warning("Converting %s, which a newer Redis wrote, to the format of 5.0", settings.appendfilename);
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
    if (has_file) return load_single_file();
    if (file_exists(converted)) return give_real_name(converted) && load_single_file();
    if (!file_exists(settings.dbfilename)) return true;
    log_warning("There is no append only file: loading the snapshot %s, and writing %s from it", settings.dbfilename,
                settings.appendfilename);
    return snapshots_load_at_start() && aof_rewrite_to(settings.appendfilename);
}

static bool load_without_aof(void) {
    if (file_exists(settings.dbfilename)) return snapshots_load_at_start();
    if (file_exists(settings.appendfilename) || aof_directory_exists()) {
        log_warning("Starting empty: there is an append only file here, but `appendonly` is off");
    }
    return true;
}

bool persist_load(void) {
    bool loaded = settings.appendonly ? load_for_aof() && aof_open_existing() : load_without_aof();
    snapshots_mark_clean();
    return loaded;
}

const char *persist_reload_snapshot(void) {
    rdb_summary summary;
    if (!snapshots_save(SNAPSHOT_READ_SOON)) return "ERR";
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
    commit_effects();
    if (settings.appendonly && !aof_log_sync()) return "ERR The append only file is not up to date";
    if (!aof_replay_file(settings.appendfilename, &newer)) return "ERR Error trying to load the AOF, check the logs";
    snapshots_mark_clean();
    log_warning("Append Only File loaded by DEBUG LOADAOF");
    return NULL;
}

static bool keep_as(file_draft *draft, const char *name) {
    int error = file_draft_publish(draft, name);
    if (error) log_warning("Can't keep the master's snapshot as %s: %s", name, strerror(error));
    return !error;
}

/* As the preamble of the AOF, the file makes the master's writes durable from the first one on. Otherwise the old AOF
 * stays as it is until a rewrite has replaced it. Whichever file the master's does not become is written from memory.
 */
static void keep_masters_file(file_draft *draft, const rdb_summary *summary) {
    bool as_preamble = settings.appendonly && settings.aof_use_rdb_preamble && summary->version == RDB_VERSION &&
                       summary->size == draft->size;
    if (as_preamble && keep_as(draft, settings.appendfilename)) aof_open_existing();
    if (!as_preamble && summary->version <= RDB_VERSION && keep_as(draft, settings.dbfilename)) {
        snapshots_mark_clean();
    } else {
        snapshots_schedule();
    }
    if (settings.appendonly && aof_log.fd < 0) aof_rewrite_start();
}

bool persist_adopt_snapshot(file_draft *draft, rdb_summary *summary) {
    bool loaded = snapshots_load(draft->path, &(rdb_load_options){.keep_expired = true}, summary);
    if (loaded) {
        child_cancel();
        aof_log_flush();
        aof_log_close();
        keep_masters_file(draft, summary);
        commit_all();
    }
    file_draft_discard(draft);
    return loaded;
}
