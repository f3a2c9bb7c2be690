/* What a `>` read will hand out, decided before any of it is replied.
 *
 * Getting there may mean dead-lettering or passing over any number of entries. A plan does as much of that as its
 * budget allows. If that is not enough, the read can take the plan back and start afresh later, with less in its way.
 */
#pragma once

#include "broker/retry.h"

enum { NO_CLAIM = -1 };

/* For how long a pending entry must have been idle for a `>` read to take it; NO_CLAIM if it takes none. Only released
 * entries have been idle for INT64_MAX. */
static inline int64_t stream_idle_to_take(const stream_rule *rule, int64_t claim_idle, bool no_ack) {
    if (claim_idle != NO_CLAIM || no_ack || likely(!rule_redelivers(rule))) return claim_idle;
    return rule->redeliver_after ? rule->redeliver_after : INT64_MAX;
}

typedef struct {
    const stream_ref *ref;
    stream_group *group;
    slice consumer;
    size_t most;
    int64_t claim_idle;
    bool no_ack;

    /* The rest starts as zero. The read hands out, in this order: */
    ARENA_LIST(pending_entry) again; /* these, which are as they were; */
    bool takes_ready;                /* waiting entries that are ready; */
    id_scratch admitted;             /* these new ones, whose delivery is recorded already; */
    bool takes_new;                  /* and, where no field holds any back, new ones as they come. */

    bool is_cut_short;
    uint64_t cut_at_ms; /* of the first entry that it did not get to look at; 0 if it was cut short earlier */
} read_plan;

/* Whether a read of this group could run out of its budget, or has more to do than taking the oldest. */
static inline bool read_needs_plan(const stream_ref *ref, stream_group *g) {
    if (!ref->heeds_rules) return false;
    const stream_rule *rule = stream_group_rule_for(ref, g);
    return g->queue || stream_rule_for(ref)->due_field.len || rule->max_deliveries || rule->order_field.len ||
           rule->max_pending || rule->retry_after;
}

void read_plan_make(read_plan *plan, size_t *budget);
/* Says which payloads a read of up to `most` entries by this plan needs (stream/fetch.h). */
void read_plan_need_payloads(const read_plan *plan, size_t most);
/* The admitted entries become ready ones. */
void read_plan_take_back(const read_plan *plan);
/* The part of a plan that a read which needs none may want: it fills `again`. */
void read_plan_redeliveries(read_plan *plan, size_t *budget);

/* How many more entries max-pending lets a read hand out for the first time. */
static inline size_t read_room_under_cap(const stream_group *g, const stream_rule *rule, bool no_ack) {
    uint64_t cap = (uint64_t)rule->max_pending;
    if (cap && g->pending_count >= cap) return 0;
    return cap && !no_ack ? (size_t)(cap - g->pending_count) : SIZE_MAX;
}

/* When a read that got nothing may first get something with no client's help, or INT64_MAX. */
int64_t read_first_due(const stream_ref *ref, stream_group *g, int64_t claim_idle, bool no_ack);

/* For a history read and XAUTOCLAIM: dead-letters the exhausted entries that `walk` meets before it has met `most` that
 * it can hand out, or `looks` of any kind that stay. Only those with a time up to `due_by` are handed out. Returns
 * false if the budget ran out first. */
typedef struct {
    pending_cursor walk;
    int64_t due_by;
    size_t most, looks;
    bool spares_resting;
} exhausted_search;
bool read_clear_exhausted(const stream_ref *ref, exhausted_search search, size_t *budget);
