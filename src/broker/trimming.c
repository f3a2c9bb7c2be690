#include "broker/trimming.h"

#include "base/log.h"
#include "broker/effect.h"

static void on_unreferenced(void *context, const stream_group *g, stream_id id) {
    trim_outcome *outcome = context;
    if (g && stream_rules.any_timed) stream_plan_visit(outcome->ref, (stream_group *)g);
    if (journal_wants_effects()) arena_push(&outcome->side_effects, (trim_side_effect){g, id});
}

static void on_deleted(void *context, stream_id id) { on_unreferenced(context, NULL, id); }

static void on_first_loss(void *context, const stream_group *g) {
    const trim_outcome *outcome = context;
    if (gate_is_closed(GATE_LOADING)) return;
    log_warning(
        "Trimming stream '%.*s' has destroyed entries that group '%.*s' had not acknowledged. XINFO HEALTH counts "
        "them; a stream-policy with 'trim-unacked no' prevents it.",
        SLICE_ARGS(outcome->ref->key), SLICE_ARGS(g->member.name));
}

void trim_begin(const stream_ref *ref, const trim_request *request, trim_outcome *outcome) {
    *outcome = (trim_outcome){.ref = ref, .kept = ref->stream->length};
    trim_observer observer = {outcome, on_deleted, on_unreferenced, on_first_loss};
    trim_result result = stream_trim(ref->stream, request, &observer);
    if (!gate_is_closed(GATE_LOADING)) {
        stream_stats.lost_undelivered += result.lost_undelivered;
        stream_stats.lost_pending += result.lost_pending;
    }
    outcome->removed = result.removed;
    outcome->from_front = result.from_front > 0;
    outcome->kept -= result.from_front;
}

void trim_finish(const trim_outcome *outcome) {
    const stream_ref *ref = outcome->ref;
    for (size_t i = 0; i < outcome->side_effects.count; i++) {
        trim_side_effect item = outcome->side_effects.items[i];
        if (item.group) {
            effect_acked(ref, item.group, item.id);
        } else {
            effect_deleted(ref, item.id);
        }
    }
    if (outcome->side_effects.count) effect_flush(ref);
    if (outcome->removed) stream_changed(ref, NULL, SIGNAL_WATCH, "xtrim", outcome->removed);
}

uint64_t trim_stream(const stream_ref *ref, const trim_request *request) {
    trim_outcome outcome;
    trim_begin(ref, request, &outcome);
    if (outcome.from_front) effect_trimmed(ref, outcome.kept);
    trim_finish(&outcome);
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
