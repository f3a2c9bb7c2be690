/* The producer's commands: XADD, XTRIM, XSETID, and the idempotence commands XCFGSET and XIDMPRECORD. */
#include "broker/effect.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_reply.h"
#include "cmd/streams/stream_trim_options.h"
#include "config/compat.h"

#define ERR_XADD_NOT_ABOVE "ERR The ID specified in XADD is equal or smaller than the target stream top item"

typedef enum { ID_AUTOMATIC, ID_AUTOMATIC_SEQ, ID_GIVEN } id_choice;

typedef struct {
    trim_options *trim;
    bool needs_stream;
    slice producer, token; /* a producer without a token is IDMPAUTO */
    id_choice choice;
    stream_id id;
    size_t fields_at;
} add_request;

static bool parse_producer(call *c, size_t *at, bool has_token, add_request *add) {
    if (add->producer.len) return call_fail(c, "ERR syntax error, IDMP/IDMPAUTO specified multiple times");
    add->producer = c->argv[*at + 1];
    if (!add->producer.len)
        return call_failf(c, "ERR syntax error, %s requires a non-empty producer ID", has_token ? "IDMP" : "IDMPAUTO");
    if (has_token) add->token = c->argv[*at + 2];
    *at += 2 + has_token;
    return !has_token || add->token.len || call_fail(c, "ERR syntax error, IDMP requires a non-empty idempotent ID");
}

static option_outcome parse_add_option(call *c, size_t *at, add_request *add) {
    option_outcome outcome = trim_parse_option(c, at, add->trim);
    if (outcome != OPTION_UNKNOWN) return outcome;
    call_has_later_option(c);
    if (arg_is(c, *at, "nomkstream")) {
        add->needs_stream = true;
        *at += 1;
        return OPTION_TAKEN;
    }
    bool has_token = arg_is(c, *at, "idmp");
    if ((!has_token && !arg_is(c, *at, "idmpauto")) || *at + 1 + has_token >= c->argc) return OPTION_UNKNOWN;
    return parse_producer(c, at, has_token, add) ? OPTION_TAKEN : OPTION_REFUSED;
}

static bool parse_new_id(call *c, size_t at, add_request *add) {
    slice word = c->argv[at];
    if (arg_is(c, at, "*")) return true;
    add->choice = slice_ends_with(word, SLICE("-*")) ? ID_AUTOMATIC_SEQ : ID_GIVEN;
    bool ok = add->choice == ID_GIVEN ? stream_id_parse(word, 0, &add->id)
                                      : num_parse_u64((slice){word.ptr, word.len - 2}, &add->id.ms);
    if (!ok) return call_fail(c, ERR_STREAM_ID);
    if (likely(!add->producer.len) || call_is_replay(c)) return true;
    return call_fail(c, "ERR syntax error, IDMP/IDMPAUTO can be used only with auto-generated IDs");
}

static bool parse_add(call *c, add_request *add) {
    size_t at = 2;
    /* Options begin with a letter, and IDs never do. */
    while (at < c->argc && c->argv[at].len && c->argv[at].ptr[0] >= 'A') {
        option_outcome outcome = parse_add_option(c, &at, add);
        if (outcome == OPTION_REFUSED) return false;
        if (outcome == OPTION_UNKNOWN) break;
    }
    if (at < c->argc && !parse_new_id(c, at, add)) return false;
    if (unlikely(add->trim->has_limit) && !trim_check_options(c, add->trim)) return false;
    add->fields_at = at + 1;
    if (at + 3 > c->argc || (c->argc - add->fields_at) % 2)
        return call_fail(c, "ERR wrong number of arguments for XADD");
    if (add->choice == ID_GIVEN && stream_id_is_zero(add->id))
        return call_fail(c, "ERR The ID specified in XADD must be greater than 0-0");

    if (likely(c->raw.len && c->raw.len <= STREAM_ENTRY_MAX_BYTES)) return true;
    size_t bytes = 0;
    for (size_t i = add->fields_at; i < c->argc; i++) bytes += c->argv[i].len;
    return bytes <= STREAM_ENTRY_MAX_BYTES || call_fail(c, "ERR Elements are too large to be stored");
}

/* Completes `add->id`. `s` may be NULL. */
static bool choose_id(call *c, const stream *s, add_request *add) {
    static const stream unborn;
    if (!s) s = &unborn;
    if (unlikely(stream_id_equal(s->last_id, STREAM_ID_MAX)))
        return call_fail(c, "ERR The stream has exhausted the last possible ID, unable to add more items");
    if (add->choice == ID_AUTOMATIC) return stream_next_id(s, c->now, &add->id);
    if (add->choice == ID_AUTOMATIC_SEQ && add->id.ms == s->last_id.ms) add->id.seq = s->last_id.seq + 1;
    return stream_id_less(s->last_id, add->id) || call_fail(c, ERR_XADD_NOT_ABOVE);
}

static void record_token(const stream_ref *ref, slice producer, slice text, stream_id id) {
    bool is_first = !ref->stream->tokens;
    stream_token_limits limits = stream_token_limits_of(ref->stream);
    if (is_first) stream_tokens_set_limits(ref->stream, limits);
    stream_token token = {producer, text, id, ref->now, false};
    stream_tokens_add(ref->stream, &token);
    stream_tokens_totals(ref->stream)->added++;
    effect_note_token(ref, &token, is_first);
    stream_visit_by(ref, ref->now + 1000 * (int64_t)limits.duration_s);
}

/* The request's own bytes from that argument on, if it came as RESP. */
static slice encoded_from(const call *c, size_t at) {
    uintptr_t offset = (uintptr_t)c->argv[at - 1].ptr - (uintptr_t)c->raw.ptr;
    return offset < c->raw.len ? slice_from(c->raw, offset + c->argv[at - 1].len + 2) : SLICE("");
}

static void append(call *c, const stream_ref *ref, const add_request *add, const trim_request *trim) {
    const slice *words = c->argv + add->fields_at;
    size_t count = c->argc - add->fields_at;
    stream_append(ref->stream, add->id, words, count / 2, stream_configured_blocks());
    trim_outcome outcome;
    if (trim) trim_begin(ref, trim, &outcome);
    if (journal_wants_effects())
        effect_added(ref, add->id, trim && outcome.from_front ? &outcome.kept : NULL, words, count,
                     encoded_from(c, add->fields_at));
    stream_changed(ref, NULL, SIGNAL_WATCH | SIGNAL_WAKE, "xadd", 1);
    if (trim && outcome.removed) trim_finish(&outcome);
    if (unlikely(add->producer.len)) record_token(ref, add->producer, add->token, add->id);
}

static void reply_new_id(reply *r, stream_id id) {
    static stream_id_printer printer;
    reply_end_at(r, resp_put_stream_id(reply_room(r, ID_BULK_SIZE), &printer, id));
}

/* If so, `add->id` is that of the first attempt. IDMPAUTO's token is worked out into `content_token`. */
static bool is_retry(const call *c, const stream *s, add_request *add, char *content_token) {
    if (add->choice != ID_AUTOMATIC) s = NULL;
    if (add->token.len) return s && stream_tokens_find(s, add->producer, add->token, c->now, &add->id);
    add->token = (slice){content_token, STREAM_CONTENT_TOKEN_SIZE};
    size_t pairs = (c->argc - add->fields_at) / 2;
    return stream_tokens_find_content(s, add->producer, c->argv + add->fields_at, pairs, c->now, content_token,
                                      &add->id);
}

static bool check_due_time(call *c, const add_request *add, slice field) {
    size_t at = add->fields_at;
    while (at < c->argc && !slice_equal(c->argv[at], field)) at += 2;
    int64_t due;
    if (at == c->argc || job_parse_due(c->argv[at + 1], add->id, &due)) return true;
    return call_failf(c,
                      "ERR The field '%.*s' must hold a Unix time in milliseconds, 0, or a duration with its unit such "
                      "as 90s, not '%.*s'",
                      SLICE_ARGS(field), SLICE_ARGS(c->argv[at + 1]));
}

static void refuse_as_full(call *c, stream *s, uint64_t most) {
    stream_stats.full_refusals++;
    bool is_finished = stream_group_count(s) && !stream_is_needed(s, stream_first_id(s));
    call_failf(c, "STREAMFULL The stream would exceed its refuse-above limit of %lld entries%s", (long long)most,
               is_finished ? ". Every group has finished its oldest entry, so a trim would make room" : "");
}

static void xadd_command(call *c) {
    trim_options options = {0}; /* apart, so that both are small enough to clear with a few stores */
    add_request add = {.trim = &options};
    stream_ref ref;
    if (!parse_add(c, &add) || !stream_open(c, c->argv[1], FOR_WRITING, &ref)) return;
    if (!ref.stream && add.needs_stream) {
        reply_null(c->reply);
        return;
    }

    char content_token[STREAM_CONTENT_TOKEN_SIZE];
    if (unlikely(add.producer.len) && is_retry(c, ref.stream, &add, content_token)) {
        stream_tokens_totals(ref.stream)->duplicates++;
        reply_stream_id(c->reply, add.id);
        return;
    }

    if (!choose_id(c, ref.stream, &add)) return;
    const stream_rule *rule = likely(ref.stream) ? stream_rule_for(&ref) : stream_rule_for_new(&ref);
    if (unlikely(rule->due_field.len) && !check_due_time(c, &add, rule->due_field)) return;
    if (!ref.stream) stream_create(&ref); /* refuse-above lets a first entry in */
    const trim_request *trim = trim_request_under(add.trim, rule);
    uint64_t most = (uint64_t)rule->refuse_above;
    if (most && ref.stream->length >= most && !stream_would_fit(ref.stream, add.id, trim, most)) {
        refuse_as_full(c, ref.stream, most);
        return;
    }
    append(c, &ref, &add, trim);
    if (unlikely(rule_finds_oversize(rule, ref.stream))) trim_by_size(&ref, rule);
    reply_new_id(c->reply, add.id);
}

static bool parse_trim(call *c, trim_options *options) {
    if (c->argc == 2) return call_fail(c, "ERR XTRIM called without an option to trim the stream");
    for (size_t at = 2; at < c->argc;) {
        option_outcome outcome = trim_parse_option(c, &at, options);
        if (outcome != OPTION_TAKEN) return outcome == OPTION_UNKNOWN && call_fail(c, ERR_SYNTAX);
    }
    if (!options->has_goal && !options->request.limit)
        return call_fail(c, "ERR syntax error, XTRIM must be called with a trimming strategy");
    return trim_check_options(c, options);
}

static bool has_newer_trim_word(const call *c) {
    trim_references references;
    for (size_t at = 2; at < c->argc; at++) {
        if (arg_is(c, at, "minid") || arg_is(c, at, "limit") || trim_references_named(c->argv[at], &references))
            return true;
    }
    return false;
}

static void xtrim_command(call *c) {
    trim_options options = {0};
    stream_ref ref;
    if (!stream_open(c, c->argv[1], FOR_WRITING, &ref)) return;
    /* 5.0 does not look at the options of a missing key. Later versions do. */
    if ((ref.stream || has_newer_trim_word(c)) && !parse_trim(c, &options)) return;
    uint64_t removed = ref.stream ? trim_stream(&ref, trim_request_under(&options, stream_rule_for(&ref))) : 0;
    reply_int(c->reply, (int64_t)removed);
}

typedef struct {
    stream_id last_id, max_deleted; /* 0-0 leaves `max_deleted` alone */
    int64_t entries_added;          /* and so does a negative number here */
} setid_request;

static bool parse_setid(call *c, setid_request *set) {
    for (size_t at = 3; at < c->argc; at += 2) {
        if (at + 1 == c->argc || !(arg_is(c, at, "entriesadded") || arg_is(c, at, "maxdeletedid")))
            return call_fail_arity(c);
    }
    if (c->argc > 3) call_has_later_option(c);
    if (!arg_stream_id(c, 2, &set->last_id)) return false;
    for (size_t at = 3; at < c->argc; at += 2) {
        if (arg_is(c, at, "entriesadded")) {
            if (!arg_int(c, at + 1, &set->entries_added)) return false;
            if (set->entries_added < 0) return call_fail(c, "ERR entries_added must be positive");
        } else {
            if (!arg_stream_id(c, at + 1, &set->max_deleted)) return false;
            if (stream_id_less(set->last_id, set->max_deleted))
                return call_fail(c, "ERR The ID specified in XSETID is smaller than the provided max_deleted_entry_id");
        }
    }
    return true;
}

static bool is_below_pending(const stream *s, stream_id id) {
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_unordered(s, i);
        if (g->pending_count && stream_id_less(id, pending_last_id(g))) return true;
    }
    return false;
}

static const char *setid_refusal(const call *c, const stream *s, const setid_request *set) {
    bool from_client = !call_is_replay(c);
    if (from_client && (c->argc > 3 || compat_at_least(COMPAT_7_2)) && stream_id_less(set->last_id, s->max_deleted))
        return "ERR The ID specified in XSETID is smaller than current max_deleted_entry_id";
    if (stream_id_less(set->last_id, stream_top_id(s)))
        return "ERR The ID specified in XSETID is smaller than the target stream top item";
    if (set->entries_added >= 0 && (uint64_t)set->entries_added < s->length)
        return "ERR The entries_added specified in XSETID is smaller than the target stream length";
    if (from_client && is_below_pending(s, set->last_id))
        return "ERR The ID specified in XSETID is smaller than the greatest pending ID";
    return NULL;
}

static void xsetid_command(call *c) {
    setid_request set = {.entries_added = -1};
    stream_ref ref;
    /* Without options the key's errors come first, as in 5.0. */
    if (c->argc > 3 && !parse_setid(c, &set)) return;
    if (!stream_open_existing(c, c->argv[1], FOR_WRITING, &ref) || !arg_stream_id(c, 2, &set.last_id)) return;
    stream *s = ref.stream;
    const char *refusal = setid_refusal(c, s, &set);
    if (refusal) {
        call_fail(c, refusal);
        return;
    }
    stream_set_last_id(s, set.last_id);
    if (set.entries_added >= 0) s->entries_added = (uint64_t)set.entries_added;
    s->max_deleted = stream_id_is_zero(set.max_deleted) ? stream_id_lower(s->max_deleted, s->last_id) : set.max_deleted;
    effect_last_id(&ref);
    if (c->argc > 3) effect_note_counters(&ref);
    stream_changed(&ref, NULL, SIGNAL_WATCH, "xsetid", 1);
    reply_ok(c->reply);
}

static bool parse_token_limits(call *c, stream_token_limits *limits) {
    struct {
        const char *word, *name, *unit;
        int most;
        uint32_t *value;
        bool given;
    } options[] = {
        {"idmp-duration", "IDMP-DURATION", "seconds", STREAM_TOKEN_MAX_DURATION_S, &limits->duration_s, false},
        {"idmp-maxsize", "IDMP-MAXSIZE", "entries", STREAM_TOKEN_MAX_PER_PRODUCER, &limits->per_producer, false}};

    if (c->argc == 2) return call_fail(c, "ERR At least one parameter must be specified");
    for (size_t at = 2; at < c->argc; at += 2) {
        size_t i = 0;
        while (i < countof(options) && !arg_is(c, at, options[i].word)) i++;
        if (i == countof(options) || at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
        if (options[i].given) return call_failf(c, "ERR %s specified multiple times", options[i].name);
        int64_t value;
        if (!arg_int(c, at + 1, &value)) return false;
        if (value < 1 || value > options[i].most)
            return call_failf(c, "ERR %s must be between 1 and %d %s", options[i].name, options[i].most,
                              options[i].unit);
        options[i].given = true;
        *options[i].value = (uint32_t)value;
    }
    return true;
}

static void xcfgset_command(call *c) {
    stream_ref ref;
    if (!stream_open_existing(c, c->argv[1], FOR_WRITING, &ref)) return;
    stream_token_limits before = stream_token_limits_of(ref.stream), limits = before;
    if (!parse_token_limits(c, &limits)) return;
    if (!ref.stream->tokens || limits.duration_s != before.duration_s || limits.per_producer != before.per_producer) {
        stream_tokens_set_limits(ref.stream, limits);
        effect_note_token(&ref, NULL, true);
        stream_changed(&ref, NULL, SIGNAL_WATCH, NULL, 1);
    }
    reply_ok(c->reply);
}

static void xidmprecord_command(call *c) {
    slice producer = c->argv[2], token = c->argv[3];
    stream_id id, recorded;
    stream_ref ref;
    if (!arg_stream_id(c, 4, &id)) return;
    if (!producer.len || !token.len) {
        call_failf(c, "ERR %s ID must be non-empty", producer.len ? "idempotent" : "producer");
        return;
    }
    if (!stream_open_existing(c, c->argv[1], FOR_WRITING, &ref)) return;
    if (!stream_contains(ref.stream, id)) {
        call_fail(c, "ERR No such message in stream");
        return;
    }
    if (!stream_tokens_find(ref.stream, producer, token, c->now, &recorded)) {
        record_token(&ref, producer, token, id);
        stream_changed(&ref, NULL, SIGNAL_WATCH, NULL, 1);
    } else if (!stream_id_equal(recorded, id)) {
        call_fail(c, "ERR IID already exists for this producer with a different stream ID");
        return;
    }
    reply_ok(c->reply);
}

const command_spec stream_add_commands[] = {
    {"xadd", xadd_command, -5, CMD_WRITE | CMD_DENYOOM | CMD_RANDOM | CMD_FAST, "5.0.0", "@write @stream @fast",
     ONE_KEY(KEY_UPDATED)},
    {"xtrim", xtrim_command, -2, CMD_WRITE | CMD_RANDOM | CMD_FAST, "5.0.0", "@write @stream @slow",
     ONE_KEY(KEY_SHRUNK)},
    {"xsetid", xsetid_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "5.0.0", "@write @stream @fast",
     ONE_KEY(KEY_UPDATED)},
    {"xcfgset", xcfgset_command, -2, CMD_WRITE | CMD_FAST, "8.6.0", "@write @stream @fast", ONE_KEY(KEY_UPDATED)},
    {"xidmprecord", xidmprecord_command, 5, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "8.6.2", "@write @stream @fast",
     ONE_KEY(KEY_UPDATED)},
    {0},
};
