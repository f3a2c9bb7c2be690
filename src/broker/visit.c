#include "broker/visit.h"

#include "base/clock.h"
#include "broker/consumers.h"
#include "broker/retry.h"
#include "broker/terms.h"
#include "broker/trimming.h"
#include "exec/blocking.h"
#include "exec/key_hold.h"
#include "stream/fetch.h"

enum { VISIT_BUDGET = 1000 }; /* entries to index or to give a rest */

enum { HELD_RETRY_MS = 10, DISK_WAIT_MS = 2, DISK_RETRY_MS = 1000 };

/* Entries that are overdue and spared wait for the next change. Those after them need a timer. */
static void enforce_age(const stream_ref *ref, const stream_rule *rule) {
    trim_by_age(ref, rule);
    stream_cursor at = stream_seek(ref->stream, trim_age_floor(ref, rule));
    stream_id next;
    if (stream_step(&at, &next)) stream_visit_at_leisure(ref, rule_too_old_at(rule, next));
}

typedef struct {
    stream_group *group;
    int64_t now;
} roll_call;

static void mark_waiting(void *context, slice name) {
    const roll_call *roll = context;
    stream_consumer *consumer = stream_consumer_find(roll->group, name);
    if (consumer) consumer->polled_time = roll->now;
}

static void enforce_consumer_ttl(const stream_ref *ref, stream_group *g, int64_t ttl) {
    ARENA_LIST(roster_member *) lapsed = {0};
    blocking_each_reader(ref->db, ref->key, g->member.name, mark_waiting, &(roll_call){g, ref->now});
    int64_t first = INT64_MAX, next = INT64_MAX;
    for (size_t i = 0; i < g->consumers.count; i++) {
        stream_consumer *consumer = stream_consumer_at(g, i);
        int64_t lapses_at = saturating_add(stream_consumer_last_attempt(consumer), ttl);
        if (lapses_at <= ref->now && !consumer->pending_count) {
            arena_push(&lapsed, &consumer->member);
            continue;
        }
        first = min_i64(first, lapses_at);
        if (lapses_at > ref->now) next = min_i64(next, lapses_at);
    }
    g->policy.due = first == INT64_MAX ? 0 : first;
    stream_visit_at_leisure(ref, next);

    for (size_t i = 0; i < lapsed.count; i++) consumer_remove(ref, g, (stream_consumer *)lapsed.items[i], 0);
}

static void visit_group(const stream_ref *ref, stream_group *g, size_t *budget) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    int64_t next = INT64_MAX;
    if (rule->consumer_ttl) enforce_consumer_ttl(ref, g, rule->consumer_ttl);
    if (ref->heeds_rules && (g->queue || (g->pending_count && rule->order_field.len))) terms_follow_rules(ref, g);
    fetch_begin(true);
    bool is_done = terms_index_some(ref, g, budget);
    fetch_outcome fetched = fetch_end();
    if (fetched != FETCH_DONE) {
        stream_visit_by(ref, ref->now + (fetched == FETCH_FAILED ? DISK_RETRY_MS : DISK_WAIT_MS));
        return;
    }
    if (rule_rests_overdue(rule) && g->pending_count) {
        is_done &= retry_rest_overdue(ref, g, rule, budget);
        next = saturating_add(pending_oldest_time(g, true), rule->redeliver_after);
    }
    if (rule->redeliver_on_close && g->pending_count) is_done &= retry_rest_abandoned(ref, g, rule, budget, &next);
    stream_visit_by(ref, is_done ? next : 0);
}

static bool is_landing(const database *db, const object *o) {
    return unlikely(slice_starts_with(object_key(o), SLICE(STREAM_LANDING_PREFIX))) && db_expiry(db, o) != NO_EXPIRY;
}

static void drop_if_abandoned(database *db, object *o) {
    if (role_is_replica() || (((stream *)object_value(o))->transit & STREAM_ARRIVING)) return;
    journal_key_dropped(db, object_key(o), 0, NULL, true);
    db_delete(db, o);
}

static void visit(database *db, object *o) {
    if (is_landing(db, o)) {
        drop_if_abandoned(db, o);
        return;
    }
    if (key_is_held(db, object_key(o))) {
        due_by(db, object_key(o), clock_now() + HELD_RETRY_MS);
        return;
    }
    const stream_ref ref = stream_ref_of(db, o);
    stream *s = ref.stream;
    s->policy.due = 0;
    if (s->tokens) {
        int64_t next = stream_tokens_expire(s, ref.now);
        (next <= ref.now ? stream_visit_by : stream_visit_at_leisure)(&ref, next);
    }
    const stream_rule *rule = stream_rule_for(&ref);
    if (rule->max_age) enforce_age(&ref, rule);
    if (rule_finds_oversize(rule, s)) trim_by_size(&ref, rule);
    size_t budget = VISIT_BUDGET;
    for (size_t i = 0; (stream_rules.for_groups.count || s->has_queues) && i < stream_group_count(s); i++)
        visit_group(&ref, stream_group_unordered(s, i), &budget);
}

/* Nobody waits while a file loads, so there the index is made at once, as soon as the notes have brought its terms. */
static void consider_queue(const stream_ref *ref, group_queue *q) {
    size_t budget = SIZE_MAX;
    bool is_loading = !ref->db->live || gate_is_closed(GATE_LOADING);
    if (is_loading && (q->terms.due_field.len || q->terms.order_field.len)) queue_index_some(q, &budget);
    if (!q->is_indexed || !role_is_replica()) stream_visit_by(ref, 0);
}

static void consider(database *db, object *o) {
    if (slice_starts_with(object_key(o), SLICE(STREAM_LANDING_PREFIX))) due_by(db, object_key(o), 0);
    const stream_ref ref = stream_ref_of(db, o);
    stream_visit_at_leisure(&ref, stream_tokens_next_lapse(ref.stream));
    if (stream_group_count(ref.stream)) due_enlist(db, ref.key); /* for XINFO QUEUES */
    for (group_queue *q = NULL; (q = queue_after(ref.stream, q));) consider_queue(&ref, q);
    if (!stream_rules.any_timed) return;
    stream_plan_visit(&ref, NULL);
    for (size_t i = 0; i < stream_group_count(ref.stream); i++)
        stream_plan_visit(&ref, stream_group_unordered(ref.stream, i));
}

/* The memos are about the name that it had before. */
static void forget_memos(object *o) {
    stream *s = object_value(o);
    s->policy = (stream_policy_memo){0};
    for (size_t i = 0; i < stream_group_count(s); i++) stream_group_unordered(s, i)->policy = (stream_policy_memo){0};
}

const due_handler stream_due_handler = {forget_memos, consider, visit};
