/* Repeating a whole value in the AOF and on replicas. */
#pragma once

#include "db/db.h"

/* Records effects that give the key exactly this value and expiry, whatever it held. `usage` is NULL, or an option of
 * RESTORE and its argument. Only when journal_wants_effects. */
void dump_describe_value(const database *db, const object *o, const slice *usage);
