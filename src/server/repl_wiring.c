/* Connects replication to persistence and to connections, which stand on one row and cannot call each other. */
#include "net/net.h"
#include "persist/replication.h"
#include "repl/hooks.h"
#include "server/wiring.h"

_Static_assert((int)REPL_ID_DIGITS == (int)RDB_REPLICATION_ID_LEN, "IDs are copied whole");

static bool give_position(rdb_position *out) {
    repl_position position;
    if (!repl_current_position(&position)) return false;
    *out = (rdb_position){.offset = (int64_t)position.offset, .stream_db = position.db};
    memcpy(out->id, position.id, sizeof out->id);
    return true;
}

static void take_position(const rdb_position *saved) {
    if (saved->offset < 0) return;
    repl_position position = {.offset = (uint64_t)saved->offset, .db = saved->stream_db};
    memcpy(position.id, saved->id, sizeof position.id);
    repl_resume(&position);
}

static bool load_snapshot(file_draft *draft, repl_snapshot_origin *origin) {
    rdb_summary summary;
    if (!persist_adopt_snapshot(draft, &summary)) return false;
    *origin = (repl_snapshot_origin){summary.position.stream_db, summary.writer_major};
    return true;
}

void repl_wire(void) {
    repl_wired =
        (repl_hooks){persist_start_snapshot, persist_write_snapshot, load_snapshot, net_adopt, &net_stats.input_bytes};
    persist_set_replication_hooks((persist_replication_hooks){give_position, take_position, repl_report_progress});
}
