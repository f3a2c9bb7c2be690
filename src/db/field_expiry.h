/* The expiry of a hash's fields. As with keys, a master removes what has expired and sends HDEL, and a replica hides it
 * until then. A hash with expiries is on its database's agenda (db/due.h), and in its count. */
#pragma once

#include "base/buf.h"
#include "db/db.h"
#include "types/hash.h"

void field_expiry_setup(void);
/* DEBUG SET-ACTIVE-EXPIRE. */
void field_expiry_set_active(bool on);

/* Whether a stored hash has expiries. The object's tag says so. */
static inline bool field_expiry_applies(const object *o) { return o->tag != 0; }

/* Call after a change to a stored hash that had expiries, or has got some, of which the earliest new one is `added`. */
void field_expiry_changed(database *db, object *o, int64_t added);

/* These remove expired fields if this server may, and record all of that. They return the object, which may have moved,
 * or NULL if the key has gone with its last field. The first looks at every `step`th of `count` words. */
object *field_expiry_apply_to(database *db, object *o, const slice *words, size_t count, size_t step, bool for_write);
object *field_expiry_apply_to_some(database *db, object *o);

/* Gathers removed fields into HDEL effects. Start from all zero but for the first three. */
typedef struct {
    database *db;
    slice key;
    bool by_server; /* not by the running command */
    size_t count, unsent;
    buf words;
} field_removals;

void field_removals_add(field_removals *r, slice field);
void field_removals_finish(field_removals *r);
