/* The settings stream-policy and stream-group-policy: their grammar, and which rule applies to a name. */
#pragma once

#include "stream/stream.h"

/* A number is 0 when its option is absent. Durations are in ms. */
typedef struct {
    slice *words; /* as given: the patterns, then the options */
    size_t word_count;

    bool spare_unacked;
    int64_t refuse_above, max_age, max_bytes;

    int64_t redeliver_after, max_deliveries, consumer_ttl;
    slice dead_suffix; /* empty if the rule has nothing to do with dead letters */
} stream_rule;

typedef struct {
    stream_rule *items;
    size_t count;
} rule_list;

typedef struct {
    rule_list for_streams, for_groups;
    bool any_timed; /* some rule has max-age, max-bytes or consumer-ttl */
    /* Memos of any other generation are void. Never 0. */
    uint32_t generation;
} rule_book;

extern rule_book stream_rules;

/* Defines both settings. `changed` runs after each change to either. */
void stream_rules_setup(void (*changed)(void));

void stream_rules_void_memos(void);

/* Starts a memo afresh by matching the patterns. `group` is NULL for a stream. */
void stream_rules_match(stream_policy_memo *memo, slice key, const slice *group);

/* The rule that applies, or NULL. The memo spares the matching next time; zero it if the key changes. */
static inline const stream_rule *stream_rules_find(stream_policy_memo *memo, slice key, const slice *group) {
    if (unlikely(memo->generation != stream_rules.generation)) stream_rules_match(memo, key, group);
    const rule_list *list = group ? &stream_rules.for_groups : &stream_rules.for_streams;
    return memo->rule < 0 ? NULL : &list->items[memo->rule];
}
