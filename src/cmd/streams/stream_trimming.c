#include "cmd/streams/stream_trimming.h"

#include "base/log.h"
#include "cmd/streams/stream_effect.h"

bool trim_references_named(slice word, trim_references *references) {
    if (slice_is(word, "keepref")) {
        *references = TRIM_KEEPREF;
    } else if (slice_is(word, "delref")) {
        *references = TRIM_DELREF;
    } else if (slice_is(word, "acked")) {
        *references = TRIM_ACKED;
    } else {
        return false;
    }
    return true;
}

static bool arg_not_negative(call *c, size_t at, const char *option, uint64_t *value) {
    int64_t number;
    if (!arg_int(c, at, &number)) return false;
    if (number < 0) return call_failf(c, "ERR The %s argument must be >= 0.", option);
    *value = (uint64_t)number;
    return true;
}

/* As in 5.0, a second MAXLEN replaces the first. */
static bool parse_goal(call *c, size_t *at, trim_goal goal, trim_options *options) {
    trim_request *request = &options->request;
    if (options->has_goal && (goal == TRIM_MINID || request->goal == TRIM_MINID))
        return call_fail(c, "ERR syntax error, MAXLEN and MINID options at the same time are not compatible");
    size_t value_at = *at + 1;
    bool has_sign = value_at + 1 < c->argc && (arg_is(c, value_at, "~") || arg_is(c, value_at, "="));
    options->has_goal = true;
    request->goal = goal;
    request->approximate = has_sign && arg_is(c, value_at, "~");
    value_at += has_sign;
    *at = value_at + 1;
    if (goal == TRIM_MINID) return arg_stream_id(c, value_at, &request->min_id);
    return arg_not_negative(c, value_at, "MAXLEN", &request->most);
}

option_outcome trim_parse_option(call *c, size_t *at, trim_options *options) {
    bool has_value = *at + 1 < c->argc, ok = true;
    if (has_value && arg_is(c, *at, "maxlen")) {
        ok = parse_goal(c, at, TRIM_MAXLEN, options);
    } else if (has_value && arg_is(c, *at, "minid")) {
        ok = parse_goal(c, at, TRIM_MINID, options);
    } else if (has_value && arg_is(c, *at, "limit")) {
        ok = arg_not_negative(c, *at + 1, "LIMIT", &options->request.limit);
        options->has_limit = true;
        *at += 2;
    } else if (!options->has_references && trim_references_named(c->argv[*at], &options->request.references)) {
        options->has_references = true;
        *at += 1;
    } else {
        return OPTION_UNKNOWN;
    }
    return ok ? OPTION_TAKEN : OPTION_REFUSED;
}

bool trim_check_options(call *c, trim_options *options) {
    if (likely(!options->has_limit)) return true;
    if (options->request.limit && !options->has_goal)
        return call_fail(c, "ERR syntax error, LIMIT cannot be used without specifying a trimming strategy");
    if (options->request.approximate) return true;
    /* Newer masters make a trim exact and leave its LIMIT in place. */
    options->request.limit = 0;
    return call_is_replay(c) || call_fail(c, "ERR syntax error, LIMIT cannot be used without the special ~ option");
}

/* What a trim did besides dropping the oldest entries. With no group, the entry was deleted. */
typedef struct {
    const stream_group *group;
    stream_id id;
} side_effect;

static buf side_effects;

static void on_unreferenced(void *context, const stream_group *g, stream_id id) {
    if (stream_rules.any_timed) stream_upkeep_reconsider(context, (stream_group *)g);
    if (journal_wants_effects()) scratch_push(&side_effects, side_effect, {g, id});
}

static void on_deleted(void *context, stream_id id) {
    (void)context;
    if (journal_wants_effects()) scratch_push(&side_effects, side_effect, {NULL, id});
}

static void on_first_loss(void *context, const stream_group *g) {
    const stream_ref *ref = context;
    if (gate_is_closed(GATE_LOADING)) return;
    log_warning(
        "Trimming stream '%.*s' has destroyed entries that group '%.*s' had not acknowledged. XINFO HEALTH counts "
        "them; a stream-policy with 'trim-unacked no' prevents it.",
        SLICE_ARGS(ref->key), SLICE_ARGS(g->member.name));
}

trim_outcome trim_begin(const stream_ref *ref, const trim_request *request) {
    uint64_t before = ref->stream->length;
    trim_observer observer = {(void *)ref, on_deleted, on_unreferenced, on_first_loss};
    trim_result result = stream_trim(ref->stream, request, &observer);
    if (!gate_is_closed(GATE_LOADING)) {
        stream_stats.lost_undelivered += result.lost_undelivered;
        stream_stats.lost_pending += result.lost_pending;
    }
    return (trim_outcome){result.removed, result.from_front > 0, before - result.from_front};
}

void trim_finish(const stream_ref *ref, const trim_outcome *outcome) {
    if (side_effects.len) {
        const side_effect *items = scratch_items(&side_effects, side_effect);
        for (size_t i = 0; i < scratch_count(&side_effects, side_effect); i++) {
            if (items[i].group) {
                effect_acked(ref, items[i].group, items[i].id);
            } else {
                effect_deleted(ref, items[i].id);
            }
        }
        effect_flush(ref);
        scratch_clear(&side_effects);
    }
    if (outcome->removed) stream_changed(ref, NULL, SIGNAL_WATCH, "xtrim", outcome->removed);
}

uint64_t trim_stream(const stream_ref *ref, const trim_request *request) {
    trim_outcome outcome = trim_begin(ref, request);
    if (outcome.from_front) effect_trimmed(ref, outcome.kept);
    trim_finish(ref, &outcome);
    return outcome.removed;
}

static void trim_by_rule(const stream_ref *ref, const stream_rule *rule, trim_request request) {
    request.references = rule->spare_unacked ? TRIM_ACKED : TRIM_KEEPREF;
    trim_stream(ref, &request);
}

void trim_by_age(const stream_ref *ref, const stream_rule *rule) {
    trim_by_rule(ref, rule, (trim_request){.goal = TRIM_MINID, .min_id = trim_age_floor(ref, rule)});
}

void trim_by_size(const stream_ref *ref, const stream_rule *rule) {
    trim_by_rule(ref, rule,
                 (trim_request){.goal = TRIM_MAXBYTES, .most = (uint64_t)rule->max_bytes, .approximate = true});
}
