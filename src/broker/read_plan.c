#include "broker/read_plan.h"

#include "broker/consumers.h"
#include "broker/dead_letter.h"
#include "broker/effect.h"
#include "broker/terms.h"
#include "stream/fetch.h"

/* Each slice goes through the entries that it will hand out anew. So that this adds up to no more than a few times the
 * reply, so many of them earn it one more unit of budget. */
enum { ENTRIES_PER_BONUS = 4 };

enum { LOOK_AHEAD = 16 };

static bool has_room(const read_plan *plan) { return plan->again.count < plan->most; }

/* Returns whether that got the entry out of the way. */
static bool plan_redelivery(read_plan *plan, const stream_rule *rule, const pending_entry *p) {
    const stream_ref *ref = plan->ref;
    stream_group *g = plan->group;
    if (stream_contains(ref->stream, p->id)) {
        if (dead_letter_is_due(rule, p) && dead_letter(ref, g, p, DEAD_EXHAUSTED)) return true;
        arena_push(&plan->again, *p);
        return false;
    }
    if (dead_letter(ref, g, p, DEAD_MISSING)) return true;
    if (!queue_rest_end(g, p->id)) return false;
    /* It stays pending, and without its rest it wakes nobody. */
    pending_entry same = {p->id, p->owner, pending_shown_time(p), p->deliveries};
    pending_put(g, same.id, same.owner, same.time, same.deliveries);
    effect_pending(ref, g, same, false);
    effect_flush(ref);
    stream_changed(ref, g, 0, NULL, 1);
    return true;
}

static void plan_rested(read_plan *plan, const stream_rule *rule, size_t *budget) {
    stream_group *g = plan->group;
    for (timed_id rest = {0}; has_room(plan) && queue_next_rest(g->queue, &rest) && rest.time <= plan->ref->now;) {
        if (!*budget) {
            plan->is_cut_short = true;
            return;
        }
        pending_entry p;
        pending_find(g, rest.id, &p);
        if (plan_redelivery(plan, rule, &p)) {
            --*budget;
        } else {
            *budget += plan->again.count % ENTRIES_PER_BONUS == 0;
        }
    }
}

typedef struct {
    const read_plan *plan;
    const stream_rule *rule;
    bool limited; /* entries that are exhausted or have no payload will be dead-lettered, and take no room */
    size_t room, budget;
    ARENA_LIST(pending_entry) found;
} idle_search;

static bool collect_idle(void *context, const pending_entry *p) {
    idle_search *search = context;
    arena_push(&search->found, *p);
    if (search->limited && (dead_letter_is_due(search->rule, p) || !stream_contains(search->plan->ref->stream, p->id)))
        return --search->budget > 0;
    search->budget += search->room % ENTRIES_PER_BONUS == 0;
    return --search->room > 0;
}

/* The entries of any consumer that have been idle for `min_idle`, the longest idle first. */
static void plan_idle(read_plan *plan, const stream_rule *rule, int64_t min_idle, size_t *budget) {
    stream_group *g = plan->group;
    /* No entry has the very last time, which stands for "none" in the summaries. */
    int64_t due_by = min_i64(stream_due_by(plan->ref->now, min_idle), INT64_MAX - 1);
    if (likely(g->oldest_bound > due_by) || pending_oldest_time(g, false) > due_by) return;
    idle_search search = {
        plan, rule, dead_letter_is_open(plan->ref, rule), plan->most - plan->again.count, max_size(*budget, 1), {0}};
    pending_visit_by_age(g, due_by, !search.limited, collect_idle, &search);
    bool made_way = false;
    for (size_t i = 0; i < search.found.count && has_room(plan); i++)
        made_way |= plan_redelivery(plan, rule, &search.found.items[i]);
    *budget = search.budget;
    plan->is_cut_short = !search.budget && made_way && has_room(plan);
}

void read_plan_redeliveries(read_plan *plan, size_t *budget) {
    const stream_rule *rule = stream_group_rule_for(plan->ref, plan->group);
    if (plan->no_ack && plan->claim_idle == NO_CLAIM) return;
    if (rule_rests_overdue(rule)) plan->is_cut_short = !retry_rest_overdue(plan->ref, plan->group, rule, budget);
    if (!plan->is_cut_short && plan->group->queue) plan_rested(plan, rule, budget);
    int64_t min_idle = stream_idle_to_take(rule, plan->claim_idle, plan->no_ack);
    if (!plan->is_cut_short && min_idle != NO_CLAIM && has_room(plan)) plan_idle(plan, rule, min_idle, budget);
    effect_flush(plan->ref);
}

/* After the group has moved past them all, since the effects carry its position. */
static void record_admission(const read_plan *plan, stream_consumer *consumer, const id_scratch *held) {
    const stream_ref *ref = plan->ref;
    stream_group *g = plan->group;
    for (size_t i = 0; journal_wants_effects() && i < held->count; i++) effect_waiting(ref, g, held->items[i]);
    for (size_t i = 0; journal_wants_effects() && !plan->no_ack && i < plan->admitted.count; i++)
        effect_pending(ref, g, (pending_entry){plan->admitted.items[i], consumer, ref->now, 1}, true);
    effect_flush(ref);
    if (plan->admitted.count && plan->no_ack) effect_group_position(ref, g);
    if (plan->admitted.count && !plan->no_ack) consumer->seen_time = consumer->active_time = ref->now;
    stream_changed(ref, g, 0, NULL, held->count + plan->admitted.count);
}

/* Unread entries, whose marks are read some way ahead of their turn. */
typedef struct {
    stream_cursor at;
    size_t count, taken;
    struct marked_id {
        stream_id id;
        job_marks marks;
    } items[LOOK_AHEAD];
} unread_walk;

/* It looks at no more than `wanted` entries. NULL at the end, or after a miss. */
static const struct marked_id *next_unread(unread_walk *walk, const group_queue *q, size_t wanted) {
    if (walk->taken == walk->count) {
        walk->taken = walk->count = 0;
        for (stream_entry entry; walk->count < min_size(wanted, LOOK_AHEAD);) {
            if ((fetch_may_be_needed() && !fetch_need_next(walk->at, 1)) || !stream_next(&walk->at, &entry)) break;
            walk->items[walk->count++] = (struct marked_id){entry.id, queue_foresee(q, &entry)};
        }
    }
    return walk->taken < walk->count ? &walk->items[walk->taken++] : NULL;
}

static void plan_new(read_plan *plan, size_t room, size_t *budget) {
    const stream_ref *ref = plan->ref;
    stream_group *g = plan->group;
    if (!room || !stream_id_less(g->last_delivered, ref->stream->last_id)) return;
    stream_consumer *consumer = stream_consumer_find(g, plan->consumer);
    stream_id first = STREAM_ID_MIN, last = first, last_pending = g->pending_count ? pending_last_id(g) : first;
    id_scratch held = {0};
    unread_walk walk;
    walk.at = stream_seek_after(ref->stream, g->last_delivered);
    walk.count = walk.taken = 0;
    if (!fetch_need_next(walk.at, room)) return;
    for (const struct marked_id *entry; (entry = next_unread(&walk, g->queue, room - plan->admitted.count));
         last = entry->id) {
        if (!*budget) {
            plan->is_cut_short = true;
            plan->cut_at_ms = entry->id.ms;
            break;
        }
        if (stream_id_is_zero(first)) first = entry->id;
        /* A group that was set back reads its pending entries again, and they queue up like any other. */
        if (unlikely(!stream_id_less(last_pending, entry->id)) && pending_remove(g, entry->id))
            effect_acked(ref, g, entry->id);
        if (!queue_admit(g->queue, entry->id, entry->marks)) {
            arena_push(&held, entry->id);
            --*budget;
            continue;
        }
        if (unlikely(!consumer)) consumer = consumer_make(ref, g, plan->consumer, plan->no_ack);
        if (!plan->no_ack) queue_deliver_admitted(g->queue, entry->id, consumer, ref->now);
        arena_push(&plan->admitted, entry->id);
    }
    if (stream_id_is_zero(first)) return;
    effect_flush(ref);
    stream_group_note_read(g, first, last, held.count + plan->admitted.count);
    record_admission(plan, consumer, &held);
}

void read_plan_need_payloads(const read_plan *plan, size_t most) {
    const stream_ref *ref = plan->ref;
    stream_group *g = plan->group;
    for (size_t i = 0; i < plan->again.count; i++) fetch_need_entry(ref->stream, plan->again.items[i].id);
    size_t room = min_size(most, read_room_under_cap(g, stream_group_rule_for(ref, g), plan->no_ack));
    timed_id ready = {0};
    for (size_t i = 0; plan->takes_ready && i < room && queue_next_eligible(g->queue, &ready) && ready.time <= ref->now;
         i++)
        fetch_need_entry(ref->stream, ready.id);
    stream_cursor at = stream_seek_after(ref->stream, g->last_delivered);
    if (plan->takes_new) fetch_need_next(at, room);
    fetch_ahead(at, plan->takes_new ? room : 0);
}

void read_plan_make(read_plan *plan, size_t *budget) {
    const stream_ref *ref = plan->ref;
    stream_group *g = plan->group;
    terms_follow_rules(ref, g);
    plan->is_cut_short = !terms_index_some(ref, g, budget);
    if (!plan->is_cut_short) read_plan_redeliveries(plan, budget);
    if (plan->is_cut_short) return;
    const group_queue *q = g->queue;
    plan->takes_ready = q != NULL;
    plan->takes_new = !q || (!q->terms.due_field.len && !q->terms.order_field.len);
    if (plan->takes_new) return;
    size_t room =
        min_size(plan->most - plan->again.count, read_room_under_cap(g, stream_group_rule_for(ref, g), plan->no_ack));
    if (fetch_may_be_needed()) read_plan_need_payloads(plan, plan->most);
    if (fetch_outcome_so_far() != FETCH_DONE) return; /* so that there is seldom anything to take back */
    plan_new(plan, room - min_size(room, queue_ready_count(q, ref->now)), budget);
}

void read_plan_take_back(const read_plan *plan) {
    for (size_t i = 0; i < plan->admitted.count; i++) {
        queue_hold(plan->group->queue, plan->admitted.items[i]);
        effect_waiting(plan->ref, plan->group, plan->admitted.items[i]);
    }
    effect_flush(plan->ref);
    if (plan->admitted.count) stream_changed(plan->ref, plan->group, 0, NULL, plan->admitted.count);
}

int64_t read_first_due(const stream_ref *ref, stream_group *g, int64_t claim_idle, bool no_ack) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    int64_t idle = stream_idle_to_take(rule, claim_idle, no_ack);
    int64_t earliest = idle == NO_CLAIM ? INT64_MAX : saturating_add(pending_oldest_time(g, true), idle);
    if (likely(!g->queue) || !ref->heeds_rules) return earliest;
    timed_id rest = {0}, ready = {0};
    if ((!no_ack || claim_idle != NO_CLAIM) && queue_next_rest(g->queue, &rest))
        earliest = min_i64(earliest, rest.time);
    if (!read_room_under_cap(g, rule, no_ack)) return earliest;
    if (queue_next_eligible(g->queue, &ready)) earliest = min_i64(earliest, ready.time);
    /* It has left what came while it worked for the next time. */
    bool has_unread = stream_id_less(g->last_delivered, ref->stream->last_id) &&
                      stream_id_less(g->last_delivered, stream_top_id(ref->stream));
    return has_unread ? min_i64(earliest, ref->now) : earliest;
}

bool read_clear_exhausted(const stream_ref *ref, exhausted_search search, size_t *budget) {
    stream_group *g = search.walk.group;
    const stream_rule *rule = stream_group_rule_for(ref, g);
    if (!rule->max_deliveries) return true;
    bool is_clear = true;
    stream_cursor at = stream_start(ref->stream);
    for (pending_entry p; is_clear && search.most && search.looks && pending_next(&search.walk, &p);) {
        bool is_spared = search.spares_resting && queue_rest_end(g, p.id) > ref->now;
        bool has_payload = stream_has_id(&at, p.id), is_due = !is_spared && (!has_payload || p.time <= search.due_by);
        if (is_due && has_payload && dead_letter_is_due(rule, &p) && dead_letter(ref, g, &p, DEAD_EXHAUSTED)) {
            is_clear = *budget > 1;
            *budget -= *budget > 0;
        } else {
            search.most -= is_due;
            *budget += --search.looks % ENTRIES_PER_BONUS == 0;
        }
    }
    effect_flush(ref);
    return is_clear;
}
