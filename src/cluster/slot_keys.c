#include "cluster/slot_keys.h"

#include "base/clock.h"
#include "base/log.h"
#include "db/keyspace.h"
#include "db/slots.h"
#include "exec/commit.h"
#include "exec/exec.h"
#include "exec/pause.h"

size_t cluster_keys_in(unsigned slot) { return db_slot_size(live_db(0), slot); }

bool cluster_account_for_keys(cluster *c) {
    if (!node_is_master(c->myself)) return true;
    for (int i = 1; i < live_keyspace.count; i++) {
        if (!db_size(live_db(i))) continue;
        log_warning("You can't have keys in a DB different than DB 0 when in Cluster mode. Exiting.");
        return false;
    }
    unsigned taken = 0, opened = 0;
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        cluster_node *owner = c->owner[slot];
        if (!cluster_keys_in(slot) || owner == c->myself) continue;
        if (cluster_is_importing(c, slot) || slot_set_has(&c->lost_slots, slot)) continue;
        if (owner) cluster_open_slot(c, slot, owner, true);
        if (!owner) cluster_set_owner(c, slot, c->myself);
        ++*(owner ? &opened : &taken);
    }
    if (taken) log_warning("I have keys for %u unassigned slots. Taking responsibility for them.", taken);
    if (opened) log_warning("I have keys for %u slots of other nodes. Setting them to importing state.", opened);
    return true;
}

static void drop(database *db, object *o) {
    journal_key_dropped(db, object_key(o), EVENT_GENERIC, "del", false);
    journal_add_dirty(1);
    db_delete(db, o);
    if (!exec_current()) commit_all();
}

bool cluster_drop_lost_keys(cluster *c, bool all) {
    if (!c->has_lost_slots || (pause_is_on() && !all)) return false;
    uint64_t began = clock_ticks();
    slot_set_each (slot, &c->lost_slots) {
        for (object *o; c->owner[slot] != c->myself && (o = db_slot_any(live_db(0), slot));) {
            if (!all && clock_ticks() - began > clock_shared.ticks_per_ms) return true;
            drop(live_db(0), o);
        }
        slot_set_put(&c->lost_slots, slot, false);
    }
    c->has_lost_slots = false;
    return false;
}
