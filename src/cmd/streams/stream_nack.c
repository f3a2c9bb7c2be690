/* XNACK. */
#include "broker/dead_letter.h"
#include "broker/effect.h"
#include "broker/retry.h"
#include "broker/terms.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_args.h"

typedef enum { NACK_SILENT, NACK_FAIL, NACK_FATAL } nack_mode;

typedef struct {
    nack_mode mode;
    bool force;
    int64_t deliveries; /* negative unless RETRYCOUNT sets it */
    int64_t delay;      /* likewise, with DELAY */
    size_t ids_at, id_count;
} nack_terms;

static bool parse_nack_option(call *c, size_t *at, nack_terms *terms) {
    size_t option = (*at)++;
    if (arg_is(c, option, "force")) return terms->force = true;
    if (*at < c->argc && arg_is(c, option, "retrycount")) {
        if (!arg_int(c, (*at)++, &terms->deliveries)) return false;
        return terms->deliveries >= 0 || call_fail(c, "ERR Invalid RETRYCOUNT value, must be >= 0");
    }
    if (*at < c->argc && arg_is(c, option, "delay")) {
        if (!arg_int(c, (*at)++, &terms->delay)) return false;
        return terms->delay >= 0 || call_fail(c, "ERR Invalid DELAY value, must be >= 0");
    }
    if (*at == c->argc || !arg_is(c, option, "ids"))
        return call_failf(c, "ERR Unrecognized XNACK option '%.*s'", SLICE_ARGS(c->argv[option]));
    int64_t count;
    if (!num_parse_i64(c->argv[(*at)++], &count) || count < 1)
        return call_fail(c, "ERR numids must be a positive integer");
    if ((uint64_t)count > c->argc - *at) return call_fail(c, "ERR number of IDs doesn't match numids");
    terms->ids_at = *at;
    terms->id_count = (size_t)count;
    *at += terms->id_count;
    return true;
}

static bool parse_nack(call *c, nack_terms *terms) {
    static const char *const modes[] = {[NACK_SILENT] = "silent", [NACK_FAIL] = "fail", [NACK_FATAL] = "fatal"};
    *terms = (nack_terms){.deliveries = -1, .delay = -1};
    while (!arg_is(c, 3, modes[terms->mode])) {
        if (terms->mode == NACK_FATAL) return call_fail(c, "ERR mode must be SILENT, FAIL, or FATAL");
        terms->mode++;
    }
    for (size_t at = 4; at < c->argc;) {
        if (!parse_nack_option(c, &at, terms)) return false;
    }
    return terms->id_count || call_fail(c, "ERR syntax error, expected IDS keyword");
}

static int64_t deliveries_after_nack(const nack_terms *terms, int64_t before) {
    if (terms->deliveries >= 0) return deliveries_imported(terms->deliveries);
    if (terms->mode == NACK_FATAL) return INT64_MAX;
    return deliveries_imported(before - (terms->mode == NACK_SILENT && before > 0));
}

static bool nack_one(const stream_ref *ref, stream_group *g, const nack_terms *terms, stream_id id,
                     id_scratch *resting) {
    pending_entry p;
    if (!pending_find(g, id, &p)) {
        if (!terms->force || !stream_contains(ref->stream, id) || queue_is_waiting(g, id)) return false;
        p = (pending_entry){.id = id};
    }
    const stream_rule *rule = stream_group_rule_for(ref, g);
    pending_entry released = {.id = id, .deliveries = deliveries_after_nack(terms, p.deliveries)};
    bool rests = terms->delay >= 0 || (terms->mode != NACK_SILENT && rule->retry_after);
    bool is_fatal = terms->mode == NACK_FATAL, is_last = is_fatal || (rests && dead_letter_is_due(rule, &released));
    if (is_last && dead_letter(ref, g, &p, is_fatal ? DEAD_FATAL : DEAD_EXHAUSTED)) {
        effect_flush(ref); /* the same ID may follow, and be released if the dead-letter stream is then full */
        return true;
    }
    pending_put(g, id, NULL, 0, released.deliveries);
    effect_pending(ref, g, released, false);
    if (!rests) return true;
    int64_t rest = terms->delay >= 0 ? terms->delay : retry_rest_after(rule, released.deliveries);
    queue_start_rest(queue_obtain(g, ref->now), id, saturating_add(ref->now, rest));
    arena_push(resting, id);
    return true;
}

static void xnack_command(call *c) {
    stream_ref ref;
    nack_terms terms;
    id_list ids;
    stream_group *g = stream_open_group(c, &ref);
    if (!g || !parse_nack(c, &terms) || !arg_stream_ids(c, terms.ids_at, terms.id_count, &ids)) return;
    if (stream_group_rule_for(&ref, g)->max_deliveries && !stream_need_payloads(c, ref.stream, ids)) return;
    size_t count = 0;
    id_scratch resting = {0};
    for (size_t i = 0; i < ids.count; i++) count += nack_one(&ref, g, &terms, ids.items[i], &resting);
    effect_flush(&ref);
    effect_note_rests(&ref, g, resting.items, resting.count);
    if (resting.count && ref.heeds_rules) terms_follow_rules(&ref, g);
    if (count) stream_changed(&ref, g, SIGNAL_WAKE, NULL, count);
    reply_int(c->reply, (int64_t)count);
}

const command_spec stream_nack_commands[] = {
    {"xnack", xnack_command, -7, CMD_WRITE | CMD_FAST, "8.8.0", "@write @stream @fast", ONE_KEY(KEY_UPDATED)},
    {0},
};
