/* A stream's memo repeats its time in db/due, which spares commands the lookup. A group's memo has the time at which
 * its first consumer passes consumer-ttl. */
#include "broker/change.h"

#include "broker/lease.h"
#include "db/due.h"

enum { LEISURE_MS = 400 };

void stream_visit_by(const stream_ref *ref, int64_t when) {
    stream_policy_memo *memo = &ref->stream->policy;
    if (when == INT64_MAX) return;
    if (memo->generation != stream_rules.generation) stream_rules_match(memo, ref->key, NULL);
    if (memo->due && memo->due <= max_i64(when, ref->now)) return;
    memo->due = max_i64(when, ref->now);
    due_by(ref->db, ref->key, memo->due);
}

void stream_visit_at_leisure(const stream_ref *ref, int64_t when) {
    stream_visit_by(ref, max_i64(when, ref->now + LEISURE_MS));
}

static void plan_for_group(const stream_ref *ref, const stream_group *g, const stream_rule *rule) {
    if (rule->consumer_ttl) stream_visit_at_leisure(ref, g->policy.due);
    if (!g->pending_count) return;
    if (rule_rests_overdue(rule))
        stream_visit_by(ref, saturating_add(g->oldest_with_payload_bound, rule->redeliver_after));
    if (rule->redeliver_on_close)
        stream_visit_by(ref, leases_are_kept(g) ? saturating_add(ref->now, rule->redeliver_on_close) : 0);
    if (rule->order_field.len && !g->queue) stream_visit_by(ref, 0); /* to learn the keys before a payload goes */
}

void stream_plan_visit(const stream_ref *changed, stream_group *g) {
    /* A load plans for the time after it. A replica plans when it is promoted. */
    if (role_is_replica()) return;
    stream_ref ref = *changed;
    ref.heeds_rules = true;
    const stream *s = ref.stream;
    const stream_rule *rule = stream_rule_for(&ref);
    if (rule->max_age && s->length) stream_visit_at_leisure(&ref, rule_too_old_at(rule, stream_first_id(s)));
    if (rule_finds_oversize(rule, s)) stream_visit_at_leisure(&ref, 0);
    if (g) plan_for_group(&ref, g, stream_group_rule_for(&ref, g));
}
