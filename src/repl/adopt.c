/* The old data must outlast a snapshot that cannot load. So a big replica reads the file twice: first dropping what it
 * reads, and then, with the old data gone, for good. */
#include "repl/adopt.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "base/reclaim.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "os/child.h"
#include "persist/loading.h"
#include "repl/options.h"

enum { WORTH_FREEING = 8 << 20, SLICE_US = 5000 };

static bool has_keys(void) {
    for (int i = 0; i < live_keyspace.count; i++) {
        if (db_size(live_db(i))) return true;
    }
    return false;
}

static bool would_load(rdb_in *in, const char *path) {
    rdb_summary summary;
    loading_follow(in);
    if (rdb_load(in, NULL, &(rdb_load_options){.keep_expired = true, .keep_little = true}, &summary) &&
        summary.highest_db >= (uint64_t)live_keyspace.count) {
        rdb_in_fail(in, "it uses database %" PRIu64 ", and `databases` is only %d", summary.highest_db,
                    live_keyspace.count);
    }
    if (in->failed)
        log_warning("Can't load the snapshot %s, at offset %" PRIu64 ": %s", path, in->failed_at, in->problem);
    return !in->failed;
}

static void free_old_data(void (*keep_alive)(void)) {
    log_notice("MASTER <-> REPLICA sync: Flushing old data");
    child_cancel(); /* it would hold on to the old pages */
    keyspace nothing = keyspace_new();
    keyspace_install(&nothing);
    while (reclaim_pending()) {
        reclaim_run(SLICE_US);
        keep_alive();
        exec_yield();
    }
    mem_purge(); /* the new data may be given other pages than the old has left */
}

static bool make_room(const char *path, void (*keep_alive)(void)) {
    rdb_in in;
    int error = rdb_in_open(&in, path);
    if (error) {
        log_warning("Can't open the snapshot %s: %s", path, strerror(error));
        return false;
    }
    loading_begin(in.size);
    bool sound = would_load(&in, path);
    rdb_in_close(&in);
    if (sound) free_old_data(keep_alive);
    loading_end();
    return sound;
}

adoption adopt_snapshot(file_draft *draft, rdb_summary *summary, void (*keep_alive)(void)) {
    bool frees_first =
        object_foreign_count || (repl_options.sync_load != SYNC_LOAD_SWAP && mem_used() > WORTH_FREEING && has_keys());
    if (frees_first && !make_room(draft->path, keep_alive)) {
        file_draft_discard(draft);
        return ADOPTION_KEPT_OLD_DATA;
    }
    if (persist_adopt_snapshot(draft, summary)) return ADOPTED;
    if (!frees_first) return ADOPTION_KEPT_OLD_DATA;
    journal_effect_words(live_db(0), WORDS(SLICE("FLUSHALL"))); /* the AOF goes on, and must say what memory holds */
    commit_all();
    return ADOPTION_LEFT_NOTHING;
}
