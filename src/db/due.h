/* Work that a key's value will need at some time, with no client's help: a trim by age, a field's expiry.
 *
 * Each database has its own agenda, which is filled as values are stored (in a side keyspace too) and moves with its
 * keys. A key has one time there, and loses it when it is deleted or stored again. exec/due_work does the visits. */
#pragma once

#include "db/db.h"

/* One for each type that has such work. None of these may delete a key, but for `visit` its own. */
typedef struct {
    /* May be NULL. The value has been stored under a key, perhaps not its first. `consider` follows. */
    void (*arrived)(object *o);
    /* The value has arrived, or has got notes, or is under review. Call due_by if it has work. */
    void (*consider)(database *db, object *o);
    /* Its time has come, and has been forgotten. Do a slice of the work, record it in the journal, and call due_by if
     * there is more. Only in a live database, on replicas too; never during a load, a command or a pause of writes.
     * The key may have expired. */
    void (*visit)(database *db, object *o);
} due_handler;

void due_define(value_type type, const due_handler *handler);

/* Has the key visited no later than `when` (Unix ms). It must exist. INT64_MAX asks for nothing. One hash lookup. */
void due_by(database *db, slice key, int64_t when);
/* INT64_MAX if no visit is planned. */
int64_t due_time_of(const database *db, slice key);

/* Puts the key on its database's list for as long as it keeps this value, so that due_each_listed can find the few
 * among many keys. `visit` must not change the database. */
void due_enlist(database *db, slice key);
void due_each_listed(database *db, void (*visit)(void *context, object *o), void *context);
/* The same in steps, as table_scan. */
uint64_t due_scan_listed(database *db, uint64_t cursor, void (*visit)(void *context, object *o), void *context);

/* Runs the type's `consider`. For whoever changes a stored value without knowing its type. */
void due_consider(database *db, object *o);
/* Has every live value considered again, in slices: after a change of the settings that say what is due. */
void due_review(void);

/* Does one visit, or a little of a review. Returns false if there is nothing to do before due_next. */
bool due_step(int64_t now);
/* No step has work before this time. */
extern int64_t due_next;

/* For db/ itself. */
void due_arrived(database *db, object *o);
void due_forget_key(database *db, slice key);
static inline void due_forget(database *db, const object *o) {
    if (unlikely(o->type != TYPE_STRING && table_count(&db->agenda.keys))) due_forget_key(db, object_key(o));
}
void due_content_replaced(const database *db);
/* As table_drain_some. */
bool due_drain_some(database *db);
