/* Whatever falls due here becomes a rest, if need be one that is over already. So reads look in one place, and the
 * entry is not found again. */
#include "broker/retry.h"

#include "broker/dead_letter.h"
#include "broker/effect.h"
#include "broker/lease.h"

enum { DEFAULT_RETRY_MAX_MS = 3600000, LONG_AGO = 1 };

int64_t retry_rest_after(const stream_rule *rule, int64_t deliveries) {
    int64_t doublings = min_i64(max_i64(deliveries - 1, 0), 62);
    return min_i64(saturating_mul(rule->retry_after, INT64_C(1) << doublings),
                   rule->retry_max ? rule->retry_max : DEFAULT_RETRY_MAX_MS);
}

typedef struct {
    const stream_ref *ref;
    stream_group *group;
    const stream_rule *rule;
    id_scratch rested;
} failures;

static void fail(failures *f, const pending_entry *p, int64_t failed_at) {
    size_t scratch = arena_used;
    bool is_last = dead_letter_is_due(f->rule, p) && dead_letter_is_open(f->ref, f->rule);
    arena_rewind(scratch);
    int64_t until = saturating_add(failed_at, is_last ? 0 : retry_rest_after(f->rule, p->deliveries));
    queue_start_rest(queue_obtain(f->group, f->ref->now), p->id, p->owner ? until : LONG_AGO);
    arena_push(&f->rested, p->id);
}

static void record(const failures *f) {
    effect_note_rests(f->ref, f->group, f->rested.items, f->rested.count);
    if (f->rested.count) stream_changed(f->ref, f->group, 0, NULL, f->rested.count);
}

typedef struct {
    ARENA_LIST(pending_entry) found;
    size_t most;
} overdue_search;

static bool collect(void *context, const pending_entry *p) {
    overdue_search *search = context;
    arena_push(&search->found, *p);
    return search->found.count < search->most;
}

bool retry_rest_overdue(const stream_ref *ref, stream_group *g, const stream_rule *rule, size_t *budget) {
    if (!*budget) return false;
    overdue_search search = {.most = *budget};
    failures f = {ref, g, rule, {0}};
    pending_visit_by_age(g, stream_due_by(ref->now, rule->redeliver_after), true, collect, &search);
    for (size_t i = 0; i < search.found.count; i++)
        fail(&f, &search.found.items[i], search.found.items[i].time + rule->redeliver_after);
    record(&f);
    *budget -= search.found.count;
    return *budget > 0;
}

static bool fail_all_of(failures *f, const stream_consumer *consumer, lease *l, size_t *budget) {
    pending_cursor walk = pending_seek(f->group, l->next, consumer, PENDING_ANY_TIME);
    for (pending_entry p; pending_next(&walk, &p); --*budget) {
        l->next = p.id;
        if (!*budget) return false;
        if (!queue_rest_end(f->group, p.id)) fail(f, &p, l->lapsed_at);
    }
    return true;
}

bool retry_rest_abandoned(const stream_ref *ref, stream_group *g, const stream_rule *rule, size_t *budget,
                          int64_t *next) {
    failures f = {ref, g, rule, {0}};
    bool is_done = true;
    for (uint32_t number = 1; is_done && number < g->consumers.capacity; number++) {
        const stream_consumer *consumer = (const stream_consumer *)g->consumers.by_number[number];
        lease *l = consumer && consumer->pending_count ? lease_of(ref, g, consumer) : NULL;
        if (!l || l->is_connected) continue;
        int64_t lapses_at =
            saturating_add(max_i64(l->closed_at, stream_consumer_last_attempt(consumer)), rule->redeliver_on_close);
        if (lapses_at > ref->now) {
            *next = min_i64(*next, lapses_at);
            continue;
        }
        if (l->lapsed_at != lapses_at) *l = (lease){.closed_at = l->closed_at, .lapsed_at = lapses_at};
        if (!l->is_settled) is_done = l->is_settled = fail_all_of(&f, consumer, l, budget);
    }
    record(&f);
    return is_done;
}
