/* Trimming for commands and for rules: its effects, and the account of what it cost. */
#pragma once

#include "base/arena.h"
#include "broker/change.h"
#include "stream/trim.h"

/* What a trim did besides dropping the oldest entries. With no group, the entry was deleted. */
typedef struct {
    const stream_group *group;
    stream_id id;
} trim_side_effect;

typedef struct {
    const stream_ref *ref;
    uint64_t removed;
    bool from_front; /* some went from the front, */
    uint64_t kept;   /* which a MAXLEN of this repeats */
    ARENA_LIST(trim_side_effect) side_effects;
} trim_outcome;

/* The two halves of trim_stream. Between them the caller describes what went from the front. */
void trim_begin(const stream_ref *ref, const trim_request *request, trim_outcome *outcome);
void trim_finish(const trim_outcome *outcome);

/* Returns how many entries went. */
uint64_t trim_stream(const stream_ref *ref, const trim_request *request);

/* Apply max-age and max-bytes. */
void trim_by_age(const stream_ref *ref, const stream_rule *rule);
void trim_by_size(const stream_ref *ref, const stream_rule *rule);
/* The lowest ID that max-age keeps. */
static inline stream_id trim_age_floor(const stream_ref *ref, const stream_rule *rule) {
    return (stream_id){(uint64_t)stream_ms_since(ref->now, rule->max_age), 0};
}
