#include "exec/commit.h"

#include "base/panic.h"
#include "client/key_events.h"
#include "client/tracking.h"
#include "client/watch.h"
#include "exec/blocking.h"
#include "exec/extension.h"
#include "exec/multi.h"

uint64_t commit_replication_offset;

static effect_sink *aof_sink, *replica_sink;
static bool as_transaction;

void commit_set_sink(unsigned target, effect_sink *sink) {
    *(target == TO_AOF ? &aof_sink : &replica_sink) = sink;
    journal.open_targets = sink ? journal.open_targets | target : journal.open_targets & ~target;
}

void commit_as_transaction(void) { as_transaction = journal.effect_count > 0; }

static NOINLINE void write_select(effect_sink *sink, int db) {
    buf command = {0};
    resp_add_array(&command, 2);
    resp_add_bulk(&command, SLICE("SELECT"));
    resp_add_bulk_int(&command, db);
    sink->selected_db = db;
    sink->write(buf_slice(&command));
    buf_free(&command);
}

static void feed(effect_sink *sink, unsigned target) {
    size_t count = 0;
    for (size_t i = 0; i < journal.effect_count && count < 2; i++) count += (journal.effects[i].targets & target) != 0;
    bool wrap = count > 1 || as_transaction, wrapped = false;
    for (size_t i = 0; i < journal.effect_count; i++) {
        if (!(journal.effects[i].targets & target)) continue;
        if (unlikely(journal.effects[i].db != sink->selected_db) && journal.effects[i].db != ANY_DB)
            write_select(sink, journal.effects[i].db);
        if (wrap && !wrapped) sink->write(SLICE("*1\r\n$5\r\nMULTI\r\n"));
        wrapped = wrap;
        sink->write(journal_effect_bytes(i));
    }
    if (wrapped) sink->write(SLICE("*1\r\n$4\r\nEXEC\r\n"));
}

void commit_effects(void) {
    require(!journal.drafts);
    if (aof_sink) feed(aof_sink, TO_AOF);
    if (replica_sink) feed(replica_sink, TO_REPLICAS);
    as_transaction = false;
    journal_clear_effects();
}

void commit_effects_to_replicas(void) {
    if (!multi_is_half_done()) {
        commit_effects();
        return;
    }
    journal.committed_mark = journal.mark; /* the AOF's keeper reaches it only after the command */
    if (replica_sink) feed(replica_sink, TO_REPLICAS);
    for (size_t i = 0; i < journal.effect_count; i++) journal.effects[i].targets &= ~(unsigned)TO_REPLICAS;
}

/* What expires or is evicted in the midst of a command is not that command's doing. */
static const client *author_of(const journal_change *change) {
    const call *running = exec_current();
    if (!running || (change->class & (EVENT_EXPIRED | EVENT_EVICTED))) return NULL;
    return running->command->spec.flags & CMD_READONLY ? NULL : running->client;
}

void commit_changes(void) { /* NOLINT(misc-no-recursion): until modules have nothing more to say */
    bool all_is_stale = false;
    for (size_t i = 0; i < journal.change_count; i++) {
        const journal_change *change = &journal.changes[i];
        if (change->whole_db) {
            watch_signal_db(change->db);
            blocking_signal_db(change->db);
            all_is_stale |= (change->signals & SIGNAL_STALE) != 0;
            continue;
        }
        slice key = journal_change_key(change);
        if (change->signals & SIGNAL_WATCH) watch_signal_key(change->db, key);
        if (change->signals & SIGNAL_WAKE) blocking_signal_key(change->db, key);
        if (change->signals & SIGNAL_EVENT) key_events_publish(change);
        if ((change->signals & SIGNAL_EVENT) && (change->class & journal.kept_events))
            exec_extension->note_event(change->db, key, change->class, change->event);
        if (change->signals & SIGNAL_STALE) tracking_signal_key(key, author_of(change));
    }
    if (all_is_stale) tracking_signal_everything();
    journal_clear_changes();
    if (!journal.kept_events) return;
    exec_extension->deliver_events();
    if (journal.change_count) commit_changes();
}

void commit_all(void) {
    require(!journal.drafts);
    if (journal.change_count) commit_changes();
    if (journal.effect_count) commit_effects();
    if (blocking_has_ready) blocking_serve_ready();
}
