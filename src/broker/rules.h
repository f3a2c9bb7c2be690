/* The rules of stream-policy and stream-group-policy, and which one applies to a name. */
#pragma once

#include "base/checked.h"
#include "stream/stream.h"

/* A number is 0 when its option is absent. Durations are in ms. */
typedef struct {
    slice *words; /* as given: the patterns, then the options */
    size_t word_count;

    bool spare_unacked;
    int64_t refuse_above, max_age, max_bytes;
    slice due_field;

    int64_t redeliver_after, max_deliveries, consumer_ttl;
    int64_t retry_after, retry_max, redeliver_on_close, max_pending;
    slice order_field;
    slice dead_suffix; /* empty if the rule has nothing to do with dead letters */
} stream_rule;

typedef struct {
    stream_rule *items;
    size_t count;
} rule_list;

typedef struct {
    rule_list for_streams, for_groups;
    bool any_timed; /* some rule has work for broker/visit */
    /* Memos of any other generation are void. Never 0. */
    uint32_t generation;
} rule_book;

extern rule_book stream_rules;
extern const stream_rule stream_no_rule;

/* Call after a change to either list. */
void stream_rules_changed(void);

/* Whether the key ends in a dead-letter suffix that is in use. */
bool stream_rules_name_dead_letters(slice key);

/* Starts a memo afresh by matching the patterns. `group` is NULL for a stream. */
void stream_rules_match(stream_policy_memo *memo, slice key, const slice *group);

/* The rule that applies, or stream_no_rule. The memo spares the matching next time; zero it if the key changes. */
static inline const stream_rule *stream_rules_find(stream_policy_memo *memo, slice key, const slice *group) {
    if (unlikely(memo->generation != stream_rules.generation)) stream_rules_match(memo, key, group);
    const rule_list *list = group ? &stream_rules.for_groups : &stream_rules.for_streams;
    return memo->rule < 0 ? &stream_no_rule : &list->items[memo->rule];
}

/* Whether a `>` read takes released entries. */
static inline bool rule_redelivers(const stream_rule *rule) {
    return rule->redeliver_after || rule->retry_after || rule->redeliver_on_close;
}
/* Whether an entry rests when its redelivery falls due. */
static inline bool rule_rests_overdue(const stream_rule *rule) { return rule->redeliver_after && rule->retry_after; }

/* When max-age takes the entry. */
static inline int64_t rule_too_old_at(const stream_rule *rule, stream_id id) {
    return id.ms < INT64_MAX ? saturating_add((int64_t)id.ms + 1, rule->max_age) : INT64_MAX;
}
static inline bool rule_finds_oversize(const stream_rule *rule, const stream *s) {
    return rule->max_bytes && s->block_bytes > (uint64_t)rule->max_bytes && s->block_count > 1;
}
