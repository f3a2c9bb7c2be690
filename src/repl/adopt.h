/* Replacing a replica's data with its master's snapshot, without holding both at once. */
#pragma once

#include "persist/replication.h"

typedef enum { ADOPTED, ADOPTION_KEPT_OLD_DATA, ADOPTION_LEFT_NOTHING } adoption;

/* As persist_adopt_snapshot. `keep_alive` is called every few milliseconds. */
adoption adopt_snapshot(file_draft *draft, rdb_summary *summary, void (*keep_alive)(void));
