/* Holding one key still, where a pause would stop all. Requests that would write to it wait unread, and its blocked
 * readers sleep. It is no lock: expiry, a flush or a script that does not declare the key still get through. */
#pragma once

#include "exec/admit.h"

/* All zero at first. */
typedef struct {
    chain link;
    database *db;
    slice key; /* borrowed */
} key_hold;

void key_hold_begin(key_hold *hold, database *db, slice key);
/* Does nothing to one that is not on. The owner signals the key's readers. */
void key_hold_end(key_hold *hold);

bool key_hold_covers(const database *db, slice key);
static inline bool key_is_held(const database *db, slice key) {
    return unlikely(gate_is_closed(GATE_KEY_HELD)) && key_hold_covers(db, key);
}
/* Whether the request, or the transaction that it runs, may write and names a held key. */
bool key_hold_stops(const client *c, const request *r);
