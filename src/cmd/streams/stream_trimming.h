/* Trimming for commands and for rules: its options, its effects, and the account of what it cost. */
#pragma once

#include "cmd/streams/stream_support.h"
#include "stream/trim.h"

/* Start from all zero. */
typedef struct {
    trim_request request;
    bool has_goal, has_limit, has_references;
} trim_options;

typedef enum { OPTION_TAKEN, OPTION_UNKNOWN, OPTION_REFUSED } option_outcome;

/* KEEPREF, DELREF or ACKED. */
bool trim_references_named(slice word, trim_references *references);
/* Reads one option at `*at` and moves past it. A refusal has been replied. */
option_outcome trim_parse_option(call *c, size_t *at, trim_options *options);
/* After the last option. */
bool trim_check_options(call *c, trim_options *options);
/* The request, with the rule's choice where the options name none; NULL if they ask for no trim. */
static inline const trim_request *trim_request_under(trim_options *options, const stream_rule *rule) {
    if (!options->has_goal) return NULL;
    /* As in 8.8, `~` does not round a trim that asks for DELREF or ACKED. */
    if (options->has_references && options->request.references != TRIM_KEEPREF && !options->request.limit)
        options->request.approximate = false;
    if (rule->spare_unacked && !options->has_references) options->request.references = TRIM_ACKED;
    return &options->request;
}

typedef struct {
    uint64_t removed;
    bool from_front; /* some went from the front, */
    uint64_t kept;   /* which a MAXLEN of this repeats */
} trim_outcome;

/* The two halves of trim_stream. Between them the caller describes what went from the front. */
trim_outcome trim_begin(const stream_ref *ref, const trim_request *request);
void trim_finish(const stream_ref *ref, const trim_outcome *outcome);

/* Returns how many entries went. */
uint64_t trim_stream(const stream_ref *ref, const trim_request *request);

/* Applies max-age and max-bytes. */
void trim_by_age(const stream_ref *ref, const stream_rule *rule);
void trim_by_size(const stream_ref *ref, const stream_rule *rule);
static inline bool trim_is_oversize(const stream *s, const stream_rule *rule) {
    return rule->max_bytes && s->block_bytes > (uint64_t)rule->max_bytes && s->block_count > 1;
}
/* The lowest ID that max-age keeps. */
static inline stream_id trim_age_floor(const stream_ref *ref, const stream_rule *rule) {
    return (stream_id){(uint64_t)stream_ms_since(ref->now, rule->max_age), 0};
}
