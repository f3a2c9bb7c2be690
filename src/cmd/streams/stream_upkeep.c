/* A stream that will need attention holds a ticket in a timer queue. A ticket names the key and not the stream, so it
 * is harmless once the key has gone or changed. The stream's memo repeats the ticket's time, which spares commands the
 * lookup. A group's memo has the time at which its first consumer passes consumer-ttl. */
#include "cmd/streams/stream_upkeep.h"

#include "base/clock.h"
#include "base/mem.h"
#include "cmd/streams/stream_effect.h"
#include "cmd/streams/stream_trimming.h"
#include "db/keyspace.h"
#include "exec/blocking.h"
#include "exec/commit.h"
#include "exec/pause.h"

enum {
    PAUSE_MS = 400,           /* between two visits to a busy stream */
    LONGEST_WAIT_MS = 300000, /* so that the tickets of deleted keys do not pile up */
    SLICE_US = 500
};

typedef struct {
    heap_node timer;
    size_t name_len;
    char name[]; /* the database's number in four bytes, then the key */
} ticket;

static slice ticket_name(const void *item) {
    const ticket *t = item;
    return (slice){t->name, t->name_len};
}

static table tickets = {.key_of = ticket_name};
static heap timers;

/* The one walk over all keys that follows a change of rules, a load or a promotion. */
static struct {
    bool wanted, rules_were_in_force;
    int db; /* past the last one when there is nothing to do */
    uint64_t cursor;
} survey = {.db = INT32_MAX};

static void issue_ticket(const stream_ref *ref, int64_t when) {
    static buf name;
    scratch_clear(&name);
    scratch_push(&name, int32_t, ref->db->index);
    buf_add_slice(&name, ref->key);
    uint64_t hash = hash_bytes(buf_slice(&name));
    ticket *t = table_count(&tickets) ? table_find_hashed(&tickets, buf_slice(&name), hash) : NULL;
    if (!t) {
        t = mem_alloc(sizeof *t + name.len);
        *t = (ticket){.name_len = name.len};
        memcpy(t->name, name.data, name.len);
        table_add_hashed(&tickets, t, hash);
    }
    if (!heap_holds(&t->timer) || when < heap_due_of(&timers, &t->timer)) heap_set(&timers, &t->timer, when);
}

void stream_upkeep_by(const stream_ref *ref, int64_t when) {
    stream_policy_memo *memo = &ref->stream->policy;
    if (when == INT64_MAX) return;
    if (memo->generation != stream_rules.generation) stream_rules_match(memo, ref->key, NULL);
    if (memo->due && memo->due <= when) return;
    memo->due = min_i64(max_i64(when, ref->now), ref->now + LONGEST_WAIT_MS);
    issue_ticket(ref, memo->due);
}

static void visit_after_pause(const stream_ref *ref, int64_t when) {
    stream_upkeep_by(ref, max_i64(when, ref->now + PAUSE_MS));
}

static int64_t too_old_at(stream_id id, const stream_rule *rule) {
    return id.ms < INT64_MAX ? saturating_add((int64_t)id.ms + 1, rule->max_age) : INT64_MAX;
}

void stream_upkeep_reconsider(const stream_ref *ref, stream_group *g) {
    const stream *s = ref->stream;
    bool is_soon_anyway =
        s->policy.generation == stream_rules.generation && s->policy.due && s->policy.due <= ref->now + PAUSE_MS;
    if (is_soon_anyway) return;
    const stream_rule *rule = stream_rule_for(ref);
    if (rule->max_age && s->length) visit_after_pause(ref, too_old_at(stream_first_id(s), rule));
    if (trim_is_oversize(s, rule)) visit_after_pause(ref, 0);
    if (g && stream_group_rule_for(ref, g)->consumer_ttl) visit_after_pause(ref, g->policy.due);
}

/* Entries that are overdue and spared wait for the next change. Those after them need a timer. */
static void enforce_age(const stream_ref *ref, const stream_rule *rule) {
    trim_by_age(ref, rule);
    stream_cursor at = stream_seek(ref->stream, trim_age_floor(ref, rule));
    stream_entry next;
    if (stream_next(&at, &next)) visit_after_pause(ref, too_old_at(next.id, rule));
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
    static buf lapsed;
    blocking_each_reader(ref->db, ref->key, g->member.name, mark_waiting, &(roll_call){g, ref->now});
    int64_t first = INT64_MAX, next = INT64_MAX;
    for (size_t i = 0; i < g->consumers.count; i++) {
        stream_consumer *consumer = stream_consumer_at(g, i);
        int64_t lapses_at = saturating_add(stream_consumer_last_attempt(consumer), ttl);
        if (lapses_at <= ref->now && !consumer->pending_count) {
            buf_add(&lapsed, (const void *)&consumer, sizeof(stream_consumer *));
            continue;
        }
        first = min_i64(first, lapses_at);
        if (lapses_at > ref->now) next = min_i64(next, lapses_at);
    }
    g->policy.due = first == INT64_MAX ? 0 : first;
    visit_after_pause(ref, next);

    for (size_t i = 0; i < scratch_count(&lapsed, stream_consumer *); i++) {
        stream_consumer *consumer = scratch_items(&lapsed, stream_consumer *)[i];
        effect_consumer_deleted(ref, g, consumer->member.name);
        stream_consumer_delete(g, consumer);
        stream_changed(ref, g, 0, "xgroup-delconsumer", 1);
    }
    scratch_clear(&lapsed);
}

static void visit(const stream_ref *ref) {
    stream *s = ref->stream;
    s->policy.due = 0;
    if (s->tokens) {
        int64_t next = stream_tokens_expire(s, ref->now);
        stream_upkeep_by(ref, next <= ref->now ? next : max_i64(next, ref->now + PAUSE_MS));
    }
    const stream_rule *rule = stream_rule_for(ref);
    if (rule->max_age) enforce_age(ref, rule);
    if (trim_is_oversize(s, rule)) trim_by_size(ref, rule);
    for (size_t i = 0; stream_rules.for_groups.count && i < stream_group_count(s); i++) {
        stream_group *g = stream_group_at(s, i);
        rule = stream_group_rule_for(ref, g);
        if (rule->consumer_ttl) enforce_consumer_ttl(ref, g, rule->consumer_ttl);
    }
}

static stream_ref ref_of(database *db, const object *o) {
    return (stream_ref){db, object_key(o), object_value(o), clock_now(), stream_rules_in_force()};
}

static void redeem_first_ticket(void) {
    ticket *t = container_of(heap_at(&timers, 0)->node, ticket, timer);
    heap_remove(&timers, &t->timer);
    int32_t index;
    memcpy(&index, t->name, sizeof index);
    const object *o = db_find_raw(live_db(index), slice_from(ticket_name(t), sizeof index));
    if (o && o->type == TYPE_STREAM) {
        stream_ref ref = ref_of(live_db(index), o);
        visit(&ref);
        commit_all();
    }
    if (!heap_holds(&t->timer)) mem_free(table_remove(&tickets, ticket_name(t)));
}

static void consider_whole(const stream_ref *ref) {
    stream_upkeep_reconsider(ref, NULL);
    for (size_t i = 0; i < stream_group_count(ref->stream); i++)
        stream_upkeep_reconsider(ref, stream_group_at(ref->stream, i));
}

static void survey_key(void *context, void *item) {
    const object *o = item;
    if (o->type != TYPE_STREAM) return;
    stream_ref ref = ref_of(context, o);
    consider_whole(&ref);
}

static bool is_surveying(void) { return survey.db < live_keyspace.count; }

static void survey_some(void) {
    database *db = live_db(survey.db);
    for (int i = 0; i < 16; i++) {
        survey.cursor = db_scan(db, survey.cursor, survey_key, db);
        if (survey.cursor) continue;
        survey.db++;
        return;
    }
}

/* Blocked readers run again, and so come under the present rules. */
static void start_survey(void) {
    survey.wanted = false;
    survey.db = stream_rules.any_timed ? 0 : INT32_MAX;
    survey.cursor = 0;
    if (!stream_rules.for_groups.count) return;
    for (int i = 0; i < live_keyspace.count; i++) blocking_signal_db(live_db(i));
    commit_all();
}

int64_t stream_upkeep_run(void) {
    if (gate_is_closed(GATE_LOADING)) return INT64_MAX;
    if (unlikely(survey.rules_were_in_force != stream_rules_in_force())) {
        survey.rules_were_in_force = !survey.rules_were_in_force;
        survey.wanted = true;
    }
    if (likely(!survey.wanted && !is_surveying() && heap_next_due(&timers) > clock_now()))
        return heap_next_due(&timers);
    if (pause_is_on()) return NEVER;

    if (survey.wanted) start_survey();
    for (int64_t end = clock_monotonic_us() + SLICE_US; clock_monotonic_us() < end;) {
        bool has_due = heap_next_due(&timers) <= clock_now();
        if (!has_due && !is_surveying()) return heap_next_due(&timers);
        if (has_due) redeem_first_ticket();
        if (is_surveying()) survey_some();
    }
    return clock_now();
}

static void want_survey(void) { survey.wanted = true; }

/* A stream may arrive under a new name or in another database, with memos about the old. */
static void on_arrival(database *db, const object *o) {
    if (!o) {
        stream_rules_void_memos();
        want_survey();
        return;
    }
    stream_ref ref = ref_of(db, o);
    stream *s = ref.stream;
    s->policy = (stream_policy_memo){0};
    for (size_t i = 0; i < stream_group_count(s); i++) stream_group_at(s, i)->policy = (stream_policy_memo){0};
    if (s->tokens) visit_after_pause(&ref, 0);
    if (stream_rules.any_timed) consider_whole(&ref);
}

void stream_upkeep_setup(void) {
    stream_rules_setup(want_survey);
    db_observe_arrivals(TYPE_STREAM, on_arrival);
}

void stream_upkeep_info(buf *out) {
    const struct {
        const char *name;
        unsigned long long value;
    } lines[] = {{"lost_undelivered", stream_stats.lost_undelivered},
                 {"lost_pending", stream_stats.lost_pending},
                 {"redelivered", stream_stats.redelivered},
                 {"dead_lettered", stream_stats.dead_lettered},
                 {"full_refusals", stream_stats.full_refusals}};
    for (size_t i = 0; i < countof(lines); i++) buf_printf(out, "stream_%s:%llu\r\n", lines[i].name, lines[i].value);
}
