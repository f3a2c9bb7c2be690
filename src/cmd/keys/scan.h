/* What SCAN, HSCAN, SSCAN and ZSCAN share: their arguments, their pace and their reply. */
#pragma once

#include "exec/call.h"

typedef struct scan scan;

/* Visits a few elements from `cursor` on, passing each to scan_found, and returns the next cursor, or 0 at the end.
 * A compact collection gives everything at once. */
typedef uint64_t scan_step(scan *s, void *source, uint64_t cursor);

/* Adds an element if it fits MATCH. `value` is NULL for keys and set members. Both are copied at once. */
void scan_found(scan *s, slice element, const slice *value);
/* The same for a key, which must also fit TYPE. One that has expired is removed after the scan. */
void scan_found_key(scan *s, const database *db, const object *o);

/* The whole of HSCAN, SSCAN or ZSCAN. `source` is the key's value. */
void scan_collection(call *c, value_type type, scan_step *step);
/* The whole of SCAN. `source` is the database. */
void scan_database(call *c, scan_step *step);
