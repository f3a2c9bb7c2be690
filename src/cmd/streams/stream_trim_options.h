/* The options with which commands ask for a trim. */
#pragma once

#include "broker/trimming.h"
#include "cmd/streams/stream_args.h"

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
