/* The commit: drains the journal into WATCH, notifications, blocked readers, the AOF and replicas. */
#pragma once

#include "db/journal.h"

/* A consumer of effects. The commit adds SELECT, and MULTI and EXEC around several effects. */
typedef struct {
    /* Takes the next piece of the command stream. It must not run commands. */
    void (*write)(slice bytes);
    /* The database that the stream has selected. Set it to -1 to get a SELECT before the next effect. */
    int selected_db;
} effect_sink;

/* Starts (or with NULL, stops) feeding TO_AOF or TO_REPLICAS. The sink stays the caller's. */
void commit_set_sink(unsigned target, effect_sink *sink);

/* Replication keeps this at its offset; each client remembers it after its commands, for WAIT. */
extern uint64_t commit_replication_offset;

/* Wraps the pending effects in MULTI even if there is only one, as 5.0 does for EXEC and scripts. Call it after the
 * last of them. */
void commit_as_transaction(void);

/* Hands over the effects so far. */
void commit_effects(void);
/* The same before a change of role or a sync, which a transaction may ask for. The AOF still gets that whole. */
void commit_effects_to_replicas(void);
/* Delivers the changes so far to WATCH, subscribers and the queue of ready keys. */
void commit_changes(void);

/* The whole commit, and then the readers that it made ready. For changes made outside any command, such as by a timer.
 */
void commit_all(void);
