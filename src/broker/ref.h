/* A stream in its place, and the rules that apply to it there. */
#pragma once

#include "base/checked.h"
#include "broker/rules.h"
#include "exec/gates.h"
#include "stream/cursor.h"
#include "stream/pending.h"
#include "stream/queue.h"
#include "stream/tokens.h"

/* It holds for the length of one command or one visit. */
typedef struct {
    database *db;
    slice key;
    stream *stream; /* NULL if the key does not exist */
    int64_t now;
    bool heeds_rules;
} stream_ref;

/* INFO streams. */
typedef struct {
    uint64_t lost_undelivered, lost_pending, redelivered, dead_lettered, full_refusals;
} stream_counters;

extern stream_counters stream_stats;

static inline bool stream_rules_in_force(void) { return !role_is_replica() && !gate_is_closed(GATE_LOADING); }

/* For work that no command asks for. */
stream_ref stream_ref_of(database *db, const object *o);

static inline stream_group *stream_ref_group(const stream_ref *ref, slice name) {
    return ref->stream ? stream_group_find(ref->stream, name) : NULL;
}

/* Stores an empty stream under the missing key. */
void stream_create(stream_ref *ref);

/* Never NULL: with no rule, every option is absent. */
static inline const stream_rule *stream_rule_for(const stream_ref *ref) {
    if (likely(!stream_rules.for_streams.count) || !ref->heeds_rules) return &stream_no_rule;
    return stream_rules_find(&ref->stream->policy, ref->key, NULL);
}
/* For a key that does not exist yet. */
static inline const stream_rule *stream_rule_for_new(const stream_ref *ref) {
    return ref->heeds_rules ? stream_rules_find(&(stream_policy_memo){0}, ref->key, NULL) : &stream_no_rule;
}
static inline const stream_rule *stream_group_rule_for(const stream_ref *ref, stream_group *g) {
    if (likely(!stream_rules.for_groups.count) || !ref->heeds_rules) return &stream_no_rule;
    return stream_rules_find(&g->policy, ref->key, &g->member.name);
}

static inline stream_block_limits stream_configured_blocks(void) {
    return (stream_block_limits){(uint64_t)settings.stream_node_max_bytes, (uint64_t)settings.stream_node_max_entries};
}

/* Its own, or else those of the settings. */
static inline stream_token_limits stream_token_limits_of(const stream *s) {
    stream_token_limits limits;
    if (stream_tokens_get_limits(s, &limits)) return limits;
    return (stream_token_limits){(uint32_t)settings.stream_idmp_duration, (uint32_t)settings.stream_idmp_maxsize};
}

/* The latest delivery time that has been idle for `min_idle` ms. */
static inline int64_t stream_due_by(int64_t now, int64_t min_idle) {
    return min_idle > 0 ? now - min_idle : PENDING_ANY_TIME;
}
static inline int64_t stream_ms_since(int64_t now, int64_t time) { return time < now ? now - time : 0; }
/* What replies show of a pending entry: a released one has an empty owner and the time 0. */
static inline slice pending_owner_name(const pending_entry *p) { return p->owner ? p->owner->member.name : SLICE(""); }
static inline int64_t pending_shown_time(const pending_entry *p) { return p->owner ? p->time : 0; }
