#include "cmd/streams/stream_read.h"

#include "base/arena.h"
#include "broker/dead_letter.h"
#include "cmd/streams/stream_slices.h"
#include "exec/payload_wait.h"

/* As in 5.0, for a read without COUNT. */
enum { WOKEN_COUNT = 1000 };

static bool refuse_group_option(call *c, const char *option) {
    return call_failf(c, "ERR The %s option is only supported by XREADGROUP. You called XREAD instead.", option);
}

static bool parse_claim(call *c, size_t at, read_request *read) {
    if (!read->in_group) return refuse_group_option(c, "CLAIM");
    if (!arg_int_or(c, at, &read->claim_idle, "ERR min-idle-time is not an integer or out of range")) return false;
    return read->claim_idle >= 0 || call_fail(c, "ERR min-idle-time must be a positive integer");
}

/* Reads the option at `*at`, which is not STREAMS, and moves past it. */
static bool parse_option(call *c, size_t *at, read_request *read) {
    size_t option = *at, left = c->argc - option - 1;
    *at += 2;
    if (left >= 2 && arg_is(c, option, "group")) {
        if (!read->in_group) return refuse_group_option(c, "GROUP");
        read->group = c->argv[option + 1];
        read->consumer = c->argv[option + 2];
        return arg_consumer(c, (*at)++);
    }
    if (left && arg_is(c, option, "count")) {
        int64_t count;
        if (!arg_int(c, option + 1, &count)) return false;
        read->count = count > 0 ? (size_t)count : SIZE_MAX;
        return true;
    }
    if (left && arg_is(c, option, "block")) {
        read->may_wait = true;
        return arg_deadline(c, option + 1, 1, &read->deadline);
    }
    if (left && arg_is(c, option, "claim")) return parse_claim(c, option + 1, read);
    if (!arg_is(c, option, "noack")) return call_fail(c, ERR_SYNTAX);
    *at = option + 1;
    read->no_ack = true;
    return read->in_group || refuse_group_option(c, "NOACK");
}

static bool parse_position(call *c, size_t at, bool in_group, read_source *source) {
    if (arg_is(c, at, ">")) {
        source->position = READ_NEW;
        return in_group || call_fail(c, "ERR The > ID can be specified only when calling XREADGROUP using the GROUP "
                                        "<group> <consumer> option.");
    }
    if (!arg_is(c, at, "$") && !arg_is(c, at, "+")) {
        source->position = READ_AFTER_ID;
        return arg_stream_id(c, at, &source->after);
    }
    char sign = c->argv[at].ptr[0];
    source->position = sign == '$' ? READ_FUTURE : READ_LAST;
    source->after = source->ref.stream ? source->ref.stream->last_id : STREAM_ID_MIN;
    if (!in_group) return true;
    return call_failf(c,
                      "ERR The %c ID is meaningless in the context of XREADGROUP: you want to read the history of this "
                      "consumer by specifying a proper ID, or use the > ID to get new messages. The %c ID would just "
                      "return an empty result set.",
                      sign, sign);
}

static bool parse_source(call *c, size_t key_at, const read_request *read, read_source *source) {
    slice key = c->argv[key_at];
    source->group = NULL;
    source->plan = NULL;
    if (read->waking_key && !read->in_group && !slice_equal(key, *read->waking_key)) {
        /* A plain reader waits on, whatever its other keys have come to hold. */
        source->ref = (stream_ref){.key = key};
    } else if (!stream_open(c, key, FOR_READING, &source->ref)) {
        return false;
    }
    if (read->in_group) {
        source->group = stream_ref_group(&source->ref, read->group);
        if (!source->group)
            return call_failf(c, "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP option",
                              NAME_ARGS(key), NAME_ARGS(read->group));
    }
    return parse_position(c, key_at + read->source_count, read->in_group, source);
}

bool stream_read_parse(call *c, bool in_group, read_request *read) {
    *read = (read_request){.in_group = in_group, .count = SIZE_MAX, .claim_idle = NO_CLAIM};
    if (c->woken) read->waking_key = call_waking_key(c);
    size_t at = 1;
    while (at + 1 >= c->argc || !arg_is(c, at, "streams")) {
        if (at == c->argc) return call_fail(c, ERR_SYNTAX);
        if (!parse_option(c, &at, read)) return false;
    }
    size_t keys_at = at + 1;
    if ((c->argc - keys_at) % 2)
        return call_fail(c,
                         "ERR Unbalanced XREAD list of streams: for each stream key an ID or '$' must be specified.");
    if (in_group && !read->group.ptr) return call_fail(c, "ERR Missing GROUP option for XREADGROUP");
    if (read->waking_key && read->count == SIZE_MAX) read->count = WOKEN_COUNT;

    read->source_count = (c->argc - keys_at) / 2;
    read->sources = arena_array(read_source, read->source_count);
    for (size_t i = 0; i < read->source_count; i++) {
        if (!parse_source(c, keys_at + i, read, &read->sources[i])) return false;
    }
    return true;
}

static bool clear_history(const read_request *read, const read_source *source, size_t *budget) {
    const stream_consumer *consumer = stream_consumer_find(source->group, read->consumer);
    stream_id start = source->after;
    if (!consumer || !stream_id_increment(&start)) return true;
    exhausted_search search = {pending_seek(source->group, start, consumer, PENDING_ANY_TIME), PENDING_ANY_TIME,
                               read->count, SIZE_MAX, false};
    return read_clear_exhausted(&source->ref, search, budget);
}

static bool is_answered_for(const read_request *read, const read_source *source) {
    return source->ref.stream && (!read->waking_key || slice_equal(source->ref.key, *read->waking_key));
}

/* An exhausted entry may be dead-lettered, and take no room. */
static void need_history(const read_request *read, const read_source *source, size_t count) {
    const stream_rule *rule = stream_group_rule_for(&source->ref, source->group);
    const stream_consumer *consumer = stream_consumer_find(source->group, read->consumer);
    stream_id start = source->after;
    if (!consumer || !stream_id_increment(&start)) return;
    pending_cursor walk = pending_seek(source->group, start, consumer, PENDING_ANY_TIME);
    size_t letters = ATOMIC_BUDGET;
    for (pending_entry p; count && pending_next(&walk, &p);) {
        fetch_need_entry(source->ref.stream, p.id);
        --*(letters && dead_letter_is_due(rule, &p) ? &letters : &count);
    }
}

static void need_new(const read_request *read, const read_source *source, size_t count) {
    if (source->plan) {
        read_plan_need_payloads(source->plan, count);
        return;
    }
    read_plan plan = {&source->ref,     source->group,          read->consumer,   count,
                      read->claim_idle, .no_ack = read->no_ack, .takes_new = true};
    size_t budget = SIZE_MAX / 2;
    if (stream_idle_to_take(stream_group_rule_for(plan.ref, plan.group), plan.claim_idle, plan.no_ack) != NO_CLAIM)
        read_plan_redeliveries(&plan, &budget); /* which changes nothing in a group that needs no plan */
    read_plan_need_payloads(&plan, count);
}

/* A group that the request names several times is read that much further. */
static size_t reach_of(const read_request *read, const read_source *source) {
    size_t times = 0;
    for (size_t i = 0; i < read->source_count; i++) times += read->sources[i].group == source->group;
    size_t reach;
    return __builtin_mul_overflow(read->count, times, &reach) ? SIZE_MAX : reach;
}

static void need_payloads(const read_request *read, const read_source *source) {
    const stream *s = source->ref.stream;
    if (!is_answered_for(read, source) || !s->has_joined) return;
    if (source->position == READ_LAST) {
        fetch_need_entry(s, stream_top_id(s));
    } else if (read->in_group) {
        (source->position == READ_NEW ? need_new : need_history)(read, source, reach_of(read, source));
    } else if (source->position == READ_AFTER_ID) {
        fetch_need_next(stream_seek_after(s, source->after), read->count);
        fetch_ahead(stream_seek_after(s, source->after), read->count);
    }
}

/* Entries that were added after the read began do not keep it from its end: `horizon_ms` is where those start. */
bool stream_read_prepare(call *c, const read_request *read) {
    size_t budget = stream_budget(c);
    const uint64_t *progress = blocking_progress();
    uint64_t horizon_ms = progress ? *progress : 0;
    bool goes_on = false, may_go_on = call_may_block(c);
    size_t mark = call_is_replay(c) ? PAYLOADS_NO_MARK : payloads_begin(c); /* a replay shows no fields */
    for (read_source *source = read->sources; !goes_on && source < read->sources + read->source_count; source++) {
        if (!read->in_group || !is_answered_for(read, source) || !read_needs_plan(&source->ref, source->group))
            continue;
        if (source->position != READ_NEW) {
            goes_on = may_go_on && !clear_history(read, source, &budget);
            continue;
        }
        read_plan *plan = source->plan = arena_array(read_plan, 1);
        *plan = (read_plan){&source->ref, source->group,    read->consumer,
                            read->count,  read->claim_idle, .no_ack = read->no_ack};
        read_plan_make(plan, &budget);
        goes_on = may_go_on && plan->is_cut_short && (!progress || plan->cut_at_ms <= horizon_ms);
    }
    for (size_t i = 0; mark != PAYLOADS_NO_MARK && !goes_on && i < read->source_count; i++)
        need_payloads(read, &read->sources[i]);
    if (likely(!goes_on) && fetch_outcome_so_far() == FETCH_DONE) return payloads_end(c, mark);
    for (const read_source *source = read->sources; source < read->sources + read->source_count; source++) {
        if (source->plan) read_plan_take_back(source->plan);
        const stream *s = source->ref.stream;
        if (!progress && s && s->last_id.ms > horizon_ms) horizon_ms = s->last_id.ms;
    }
    if (payloads_end_at(c, mark, horizon_ms)) blocking_go_on_later(c, horizon_ms);
    return false;
}

/* When an entry first falls due for the read, or 0. */
static int64_t first_due(const read_request *read) {
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; read->in_group && i < read->source_count; i++) {
        const read_source *source = &read->sources[i];
        earliest = min_i64(earliest, read_first_due(&source->ref, source->group, read->claim_idle, read->no_ack));
    }
    return earliest < INT64_MAX ? max_i64(earliest, 1) : 0;
}

/* A group's readers share a queue only if, under any rule, what is no use to the first is no use to the others. */
static int64_t queue_variant(const read_request *read) {
    return read->claim_idle == NO_CLAIM && read->no_ack ? INT64_MIN : read->claim_idle;
}

/* The request with each `$` replaced by the ID that it stands for now. */
static const slice *resolve_futures(const call *c, const read_request *read) {
    slice *argv = arena_alloc(c->argc * sizeof(slice) + read->source_count * STREAM_ID_SIZE);
    memcpy(argv, c->argv, c->argc * sizeof(slice));
    slice *positions = argv + c->argc - read->source_count;
    char *text = (char *)(argv + c->argc);
    for (size_t i = 0; i < read->source_count; i++) {
        if (read->sources[i].position != READ_FUTURE) continue;
        positions[i] = (slice){text, (size_t)(stream_id_format(text, read->sources[i].after) - text)};
        text += STREAM_ID_SIZE;
    }
    return argv;
}

void stream_read_wait(call *c, const read_request *read) {
    if (!read->may_wait || !call_may_block(c)) {
        reply_null_array(c->reply);
        return;
    }
    blocking_wait_for_keys(
        c, &(blocking_terms){.keys = c->argv + c->argc - 2 * read->source_count,
                             .key_count = read->source_count,
                             .type = TYPE_STREAM,
                             .on_any_change = read->in_group,
                             .queue = read->group,
                             .variant = queue_variant(read),
                             .in_turn = read->in_group,
                             .deadline = read->deadline,
                             .retry_at = first_due(read),
                             .argv = read->in_group || read->waking_key ? NULL : resolve_futures(c, read),
                             .label = read->consumer});
}

void stream_read_visit_keys(const slice *argv, size_t argc, unsigned access, key_visitor *visitor) {
    size_t at = 1;
    while (at < argc && !slice_is(argv[at], "streams")) {
        if (slice_is(argv[at], "group")) {
            at += 3;
        } else if (slice_is(argv[at], "count") || slice_is(argv[at], "block") || slice_is(argv[at], "claim")) {
            at += 2;
        } else if (slice_is(argv[at], "noack")) {
            at += 1;
        } else {
            return;
        }
    }
    if (at >= argc || (argc - at - 1) % 2) return;
    size_t count = (argc - at - 1) / 2;
    for (size_t i = 0; i < count; i++) key_visit(visitor, at + 1 + i, access);
}
