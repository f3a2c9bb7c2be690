/* Moving pending entries between consumers: XCLAIM and XAUTOCLAIM. */
#include "base/arena.h"
#include "base/panic.h"
#include "broker/consumers.h"
#include "broker/dead_letter.h"
#include "broker/effect.h"
#include "broker/read_plan.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_args.h"
#include "cmd/streams/stream_reply.h"
#include "cmd/streams/stream_slices.h"
#include "exec/payload_wait.h"

typedef struct {
    int64_t min_idle, time;
    int64_t deliveries; /* negative unless RETRYCOUNT sets it */
    bool force, just_id, has_position;
    stream_id position;
} claim_terms;

static bool parse_claim_option(call *c, size_t *at, claim_terms *terms) {
    size_t option = (*at)++;
    if (arg_is(c, option, "force")) return terms->force = true;
    if (arg_is(c, option, "justid")) return terms->just_id = true;
    if (*at < c->argc) {
        size_t value = (*at)++;
        if (arg_is(c, option, "time"))
            return arg_int_or(c, value, &terms->time, "ERR Invalid TIME option argument for XCLAIM");
        if (arg_is(c, option, "retrycount"))
            return arg_int_or(c, value, &terms->deliveries, "ERR Invalid RETRYCOUNT option argument for XCLAIM");
        if (arg_is(c, option, "lastid")) {
            terms->has_position = true;
            return arg_stream_id(c, value, &terms->position);
        }
        if (arg_is(c, option, "idle")) {
            int64_t idle;
            if (!arg_int_or(c, value, &idle, "ERR Invalid IDLE option argument for XCLAIM")) return false;
            terms->time = saturating_sub(c->now, idle);
            return true;
        }
    }
    return call_failf(c, "ERR Unrecognized XCLAIM option '%.*s'", SLICE_ARGS(c->argv[option]));
}

static bool parse_claim(call *c, claim_terms *terms, id_list *ids) {
    *terms = (claim_terms){.time = c->now, .deliveries = -1};
    if (!arg_int_or(c, 4, &terms->min_idle, "ERR Invalid min-idle-time argument for XCLAIM")) return false;
    *ids = stream_leading_ids(c, 5, c->argc - 5);
    for (size_t at = 5 + ids->count; at < c->argc;) {
        if (!parse_claim_option(c, &at, terms)) return false;
    }
    /* A master's clock may be ahead of this one, and its times stand. */
    if (terms->time < 0 || (terms->time > c->now && !call_is_replay(c))) terms->time = c->now;
    return call_is_replay(c) || arg_consumer(c, 3);
}

typedef struct {
    stream_ref ref;
    stream_group *group;
    claim_terms terms;
    bool releases;             /* a replay that names the reserved consumer */
    stream_consumer *claimant; /* made when it first gets something */
    stream_cursor entries, payloads;
    stream_id_printer printer;
    size_t dropped;
} claim;

static bool claim_one(call *c, claim *k, stream_id id) {
    const claim_terms *terms = &k->terms;
    stream_entry entry;
    pending_entry p;
    bool has_payload = stream_has_id(&k->entries, id);
    if (!pending_find(k->group, id, &p)) {
        if (!terms->force || !has_payload || (!call_is_replay(c) && queue_is_waiting(k->group, id))) return false;
        p = (pending_entry){.id = id, .deliveries = 1};
    } else if (!has_payload && (call_is_replay(c) ? c->client->flags & CLIENT_SPEAKS_7 : compat_at_least(COMPAT_7_0))) {
        /* From 7.0 on the record is dropped, and this is also how a master says so. */
        k->dropped += pending_remove(k->group, id);
        effect_acked(&k->ref, k->group, id);
        return false;
    } else if (p.time > stream_due_by(c->now, terms->min_idle)) {
        return false;
    }

    if (!k->claimant && !k->releases) k->claimant = stream_consumer_create(k->group, c->argv[3], terms->time);
    if (!terms->just_id) p.deliveries = deliveries_plus_one(p.deliveries);
    p = (pending_entry){id, k->claimant, terms->time,
                        terms->deliveries >= 0 ? deliveries_imported(terms->deliveries) : p.deliveries};
    pending_put(k->group, id, p.owner, p.time, p.deliveries);
    effect_pending(&k->ref, k->group, p, terms->has_position || !call_is_replay(c));
    if (terms->just_id) {
        reply_end_at(c->reply, resp_put_stream_id(reply_room(c->reply, ID_BULK_SIZE), &k->printer, id));
    } else if (!call_is_replay(c) && stream_lookup(&k->payloads, id, &entry)) {
        reply_stream_entry(c->reply, &k->printer, &entry);
    } else {
        reply_null(c->reply);
    }
    return true;
}

/* A replay takes the claimant's times from the effect, so only a claim with a time of its own needs a note. */
static void mark_claimant(const call *c, const claim *k) {
    stream_consumer *claimant = k->claimant;
    if (call_is_replay(c)) {
        claimant->seen_time = max_i64(claimant->seen_time, k->terms.time);
        if (k->terms.has_position) claimant->active_time = max_i64(claimant->active_time, k->terms.time);
        return;
    }
    claimant->seen_time = claimant->active_time = c->now;
    if (k->terms.time != c->now) effect_note_group(&k->ref, k->group, claimant);
}

/* A replay that names the consumer which stands for waiting entries. */
static void replay_waiting(call *c, const claim *k, id_list ids) {
    stream_group *g = k->group;
    if (k->terms.has_position) stream_group_advance(g, k->terms.position);
    for (size_t i = 0; i < ids.count; i++) {
        if (!stream_id_less(g->last_delivered, ids.items[i])) queue_hold(queue_obtain(g, c->now), ids.items[i]);
        effect_waiting(&k->ref, g, ids.items[i]);
    }
    effect_flush(&k->ref);
    stream_changed(&k->ref, g, 0, NULL, ids.count);
    reply_array(c->reply, 0);
}

static void xclaim_command(call *c) {
    claim k = {0};
    id_list ids = {0};
    k.group = stream_open_group(c, &k.ref);
    if (!k.group || !parse_claim(c, &k.terms, &ids)) return;
    if (unlikely(slice_equal(c->argv[3], STREAM_WAITING_OWNER))) {
        replay_waiting(c, &k, ids);
        return;
    }
    if (!k.terms.just_id && !call_is_replay(c) && !stream_need_payloads(c, k.ref.stream, ids)) return;
    k.releases = slice_equal(c->argv[3], STREAM_RELEASED_OWNER);
    k.claimant = stream_consumer_find(k.group, c->argv[3]);
    /* From 7.4 on, a rewrite names a consumer nowhere else if none of its pending entries has a payload. */
    bool is_rewrite = c->client->flags & CLIENT_SPEAKS_7 && k.terms.force;
    bool made = !k.claimant && !k.releases && (call_is_replay(c) ? is_rewrite : compat_at_least(COMPAT_7_2));
    bool existed = k.claimant != NULL;
    if (made) {
        k.claimant = stream_consumer_create(k.group, c->argv[3], call_is_replay(c) ? k.terms.time : c->now);
        effect_consumer_created(&k.ref, k.group, k.claimant);
    }
    k.entries = k.payloads = stream_start(k.ref.stream);
    bool moved = k.terms.has_position && stream_group_advance(k.group, k.terms.position);

    reply_opening answer = reply_open(c->reply, SHAPE_ARRAY, ids.count);
    size_t claimed = 0;
    for (size_t i = 0; i < ids.count; i++) claimed += claim_one(c, &k, ids.items[i]);
    reply_close(c->reply, answer, claimed);

    effect_flush(&k.ref);
    if (claimed && k.claimant) mark_claimant(c, &k);
    if (k.claimant && !call_is_replay(c)) k.claimant->polled_time = c->now;
    if (moved && !claimed) effect_group_position(&k.ref, k.group);
    /* It wakes readers because an entry may now fall due sooner. */
    size_t changes = claimed + k.dropped + moved + made;
    if (changes)
        stream_changed(&k.ref, k.group, SIGNAL_WAKE, k.claimant && !existed ? consumer_made_event() : NULL, changes);
}

/* XAUTOCLAIM looks at this many pending entries for each that COUNT allows. */
enum { LOOKS_PER_CLAIM = 10 };

typedef struct {
    int64_t min_idle, count;
    stream_id start;
    bool just_id;
} sweep_terms;

static bool parse_sweep(call *c, sweep_terms *terms) {
    *terms = (sweep_terms){.count = 100};
    if (!arg_int_or(c, 4, &terms->min_idle, "ERR Invalid min-idle-time argument for XAUTOCLAIM")) return false;
    if (!arg_range_start(c, 5, &terms->start)) return false;
    for (size_t at = 6; at < c->argc; at++) {
        if (arg_is(c, at, "justid")) {
            terms->just_id = true;
        } else if (!arg_is(c, at, "count") || ++at == c->argc) {
            return call_fail(c, ERR_SYNTAX);
        } else if (!num_parse_i64(c->argv[at], &terms->count) || terms->count < 1 || terms->count > INT64_MAX / 16) {
            return call_fail(c, "ERR COUNT must be > 0");
        }
    }
    return arg_consumer(c, 3);
}

/* The reply begins with the cursor, which is known last, so the sweep collects what follows it. */
typedef struct {
    id_scratch claimed, dropped;
    size_t budget; /* of dead letters */
} swept_ids;

static stream_id sweep(const stream_ref *ref, stream_group *g, stream_consumer *claimant, const sweep_terms *terms,
                       swept_ids *swept) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    pending_cursor walk = pending_seek(g, terms->start, NULL, PENDING_ANY_TIME);
    stream_cursor at = stream_start(ref->stream);
    int64_t due_by = stream_due_by(ref->now, terms->min_idle);
    int64_t room = terms->count, looks = terms->count * LOOKS_PER_CLAIM;
    for (pending_entry p; pending_next(&walk, &p);) {
        if (!room || !looks-- || !swept->budget) return p.id;
        if (unlikely(g->queue) && queue_rest_end(g, p.id) > ref->now) continue;
        if (!stream_has_id(&at, p.id)) {
            if (!dead_letter(ref, g, &p, DEAD_MISSING) && pending_remove(g, p.id)) effect_acked(ref, g, p.id);
            arena_push(&swept->dropped, p.id);
            room--;
        } else if (p.time > due_by) {
            continue;
        } else if (dead_letter_is_due(rule, &p) && dead_letter(ref, g, &p, DEAD_EXHAUSTED)) {
            looks++;
            swept->budget--;
        } else {
            p = (pending_entry){p.id, claimant, ref->now,
                                terms->just_id ? p.deliveries : deliveries_plus_one(p.deliveries)};
            pending_update(&walk, claimant, p.time, p.deliveries);
            effect_pending(ref, g, p, true);
            arena_push(&swept->claimed, p.id);
            room--;
        }
    }
    return STREAM_ID_MIN;
}

static void reply_sweep(reply *r, const stream *s, stream_id next, const swept_ids *swept, bool just_id) {
    stream_id_printer printer = {0};
    stream_cursor at = stream_start(s);
    reply_id_row(r, NULL, next, 3);
    reply_array(r, swept->claimed.count);
    for (size_t i = 0; i < swept->claimed.count; i++) {
        stream_entry entry;
        if (just_id) {
            reply_stream_id(r, swept->claimed.items[i]);
        } else {
            require(stream_lookup(&at, swept->claimed.items[i], &entry));
            reply_stream_entry_with(r, &printer, &entry, 0);
        }
    }
    reply_array(r, swept->dropped.count);
    for (size_t i = 0; i < swept->dropped.count; i++) reply_stream_id(r, swept->dropped.items[i]);
}

/* Does what could make the sweep long. Returns false if that needs another slice. */
static bool prepare_sweep(const call *c, const stream_ref *ref, stream_group *g, const sweep_terms *terms) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    size_t budget = stream_budget(c), count = (size_t)terms->count;
    bool is_done = !rule_rests_overdue(rule) || retry_rest_overdue(ref, g, rule, &budget);
    if (!call_may_block(c)) return true;
    exhausted_search search = {pending_seek(g, terms->start, NULL, PENDING_ANY_TIME),
                               stream_due_by(ref->now, terms->min_idle), count, count * LOOKS_PER_CLAIM, true};
    return is_done && read_clear_exhausted(ref, search, &budget);
}

/* It may name more than the sweep takes: exhausted entries take no room. */
static void need_swept(const stream_ref *ref, stream_group *g, const sweep_terms *terms) {
    const stream_rule *rule = stream_group_rule_for(ref, g);
    pending_cursor walk = pending_seek(g, terms->start, NULL, PENDING_ANY_TIME);
    int64_t room = terms->count, looks = terms->count * LOOKS_PER_CLAIM, letters = ATOMIC_BUDGET;
    for (pending_entry p; room && looks && pending_next(&walk, &p);) {
        bool is_due = p.time <= stream_due_by(ref->now, terms->min_idle) && queue_rest_end(g, p.id) <= ref->now;
        bool is_exhausted = is_due && letters && dead_letter_is_due(rule, &p);
        if (is_exhausted || (is_due && !terms->just_id)) fetch_need_entry(ref->stream, p.id);
        letters -= is_exhausted;
        looks -= !is_exhausted;
        room -= is_due && !is_exhausted;
    }
}

static void xautoclaim_command(call *c) {
    sweep_terms terms;
    stream_ref ref;
    if (!parse_sweep(c, &terms)) return;
    stream_group *g = stream_open_group(c, &ref);
    if (!g) return;
    size_t mark = payloads_begin(c);
    bool is_prepared = prepare_sweep(c, &ref, g, &terms);
    if (is_prepared && mark != PAYLOADS_NO_MARK) need_swept(&ref, g, &terms);
    if (!payloads_end(c, mark)) return;
    if (!is_prepared) {
        blocking_go_on_later(c, 0);
        return;
    }
    stream_consumer *claimant = stream_consumer_find(g, c->argv[3]);
    bool is_new = !claimant;
    if (is_new) {
        claimant = stream_consumer_create(g, c->argv[3], c->now);
        effect_consumer_created(&ref, g, claimant);
    }

    swept_ids swept = {.budget = ATOMIC_BUDGET};
    stream_id next = sweep(&ref, g, claimant, &terms, &swept);
    reply_sweep(c->reply, ref.stream, next, &swept, terms.just_id);
    effect_flush(&ref);
    claimant->polled_time = c->now;
    consumer_note_connection(&ref, g, claimant, stream_group_rule_for(&ref, g));
    if (swept.claimed.count) claimant->seen_time = claimant->active_time = c->now;
    size_t changes = is_new + swept.claimed.count + swept.dropped.count;
    if (changes) stream_changed(&ref, g, 0, is_new ? consumer_made_event() : NULL, changes);
}

const command_spec stream_claim_commands[] = {
    {"xclaim", xclaim_command, -6, CMD_WRITE | CMD_RANDOM | CMD_FAST | CMD_KEEPS_WORDS, "5.0.0", "@write @stream @fast",
     ONE_KEY(KEY_UPDATED)},
    {"xautoclaim", xautoclaim_command, -6, CMD_WRITE | CMD_RANDOM | CMD_FAST | CMD_KEEPS_WORDS, "6.2.0",
     "@write @stream @fast", ONE_KEY(KEY_SHRUNK)},
    {0},
};
