/* Moving the entries that a group gives up on to a stream of their own. */
#pragma once

#include "broker/change.h"

typedef enum { DEAD_EXHAUSTED, DEAD_FATAL, DEAD_MISSING } dead_reason;

static inline bool dead_letter_is_due(const stream_rule *rule, const pending_entry *p) {
    return unlikely(rule->max_deliveries) && p->deliveries >= rule->max_deliveries;
}

/* Whether the rule has a limit and its dead-letter stream takes entries. If it has and does not, the log says so. */
bool dead_letter_is_open(const stream_ref *ref, const stream_rule *rule);

/* Appends the letter and acknowledges the entry, or returns false with nothing changed. The entries of `ref` stay where
 * they are. The caller ends with effect_flush. */
bool dead_letter(const stream_ref *ref, stream_group *g, const pending_entry *p, dead_reason reason);
