#include "broker/terms.h"

#include "broker/effect.h"
#include "exec/blocking.h"

void terms_follow_rules(const stream_ref *ref, stream_group *g) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    job_terms terms = terms_of_rules(stream_rule_for(ref), rule);
    if (!g->queue && !terms.due_field.len && !terms.order_field.len && !rule->max_pending) return;
    group_queue *q = queue_obtain(g, ref->now);
    q->is_capped = rule->max_pending > 0;
    if (!queue_set_terms(q, terms)) return;
    effect_note_terms(ref, g);
    stream_changed(ref, g, 0, NULL, 1);
    stream_visit_by(ref, 0);
}

bool terms_index_some(const stream_ref *ref, const stream_group *g, size_t *budget) {
    if (!g->queue || likely(g->queue->is_indexed)) return true;
    if (!queue_index_some(g->queue, budget)) return false;
    blocking_signal_key(ref->db, ref->key);
    return true;
}
