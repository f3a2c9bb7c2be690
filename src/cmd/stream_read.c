#include "cmd/stream_read.h"

#include "exec/block.h"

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
    if (c->woken && !read->in_group && !slice_equal(key, *c->woken)) {
        /* A plain reader waits on, whatever its other keys have come to hold. */
        source->ref = (stream_ref){.key = key};
    } else if (!stream_open(c, key, FOR_READING, &source->ref)) {
        return false;
    }
    if (read->in_group) {
        source->group = stream_ref_group(&source->ref, read->group);
        if (!source->group)
            return call_failf(c, "NOGROUP No such key '%.*s' or consumer group '%.*s' in XREADGROUP with GROUP option",
                              SLICE_ARGS(key), SLICE_ARGS(read->group));
    }
    return parse_position(c, key_at + read->source_count, read->in_group, source);
}

bool stream_read_parse(call *c, bool in_group, read_request *read) {
    static buf sources;
    *read = (read_request){.in_group = in_group, .count = SIZE_MAX, .claim_idle = NO_CLAIM};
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
    if (c->woken && read->count == SIZE_MAX) read->count = WOKEN_COUNT;

    scratch_clear(&sources);
    read->source_count = (c->argc - keys_at) / 2;
    read->sources = (read_source *)(void *)buf_room(&sources, read->source_count * sizeof(read_source));
    for (size_t i = 0; i < read->source_count; i++) {
        if (!parse_source(c, keys_at + i, read, &read->sources[i])) return false;
    }
    return true;
}

/* Readers share a queue only if what is no use to the first is no use to the others. */
typedef enum { QUEUE_PLAIN, QUEUE_GROUP, QUEUE_NO_ACK, QUEUE_CLAIM, QUEUE_KINDS } queue_kind;

static slice queue_name(queue_kind kind, slice group) {
    static buf name;
    scratch_clear(&name);
    buf_add_char(&name, (char)kind);
    buf_add_slice(&name, group);
    return buf_slice(&name);
}

static queue_kind queue_of(const read_request *read) {
    if (!read->in_group) return QUEUE_PLAIN;
    if (read->claim_idle != NO_CLAIM) return QUEUE_CLAIM;
    return read->no_ack ? QUEUE_NO_ACK : QUEUE_GROUP;
}

void stream_read_each_waiting(const stream_ref *ref, const stream_group *g, void (*visit)(void *context, slice name),
                              void *context) {
    for (queue_kind kind = QUEUE_GROUP; kind < QUEUE_KINDS; kind++)
        block_each_reader(ref->db, ref->key, queue_name(kind, g->member.name), visit, context);
}

/* A reader with CLAIM keeps its own timer. The timer of redeliver-after belongs to the stream, so that it outlives the
 * first reader in the queue. Returns the reader's, or 0. */
static int64_t set_timers(const read_request *read, queue_kind kind) {
    int64_t earliest = INT64_MAX;
    for (size_t i = 0; i < read->source_count; i++) {
        const read_source *source = &read->sources[i];
        int64_t idle = read->claim_idle;
        if (kind == QUEUE_GROUP) {
            idle = stream_group_rule_for(&source->ref, source->group)->redeliver_after;
            if (!idle) continue;
        }
        int64_t due = saturating_add(pending_oldest_time(source->group, true), idle);
        if (kind == QUEUE_GROUP) stream_upkeep_by(&source->ref, due);
        earliest = min_i64(earliest, due);
    }
    return kind == QUEUE_CLAIM && earliest < INT64_MAX ? earliest : 0;
}

/* The request with each `$` replaced by the ID that it stands for now. */
static const slice *resolve_futures(const call *c, const read_request *read) {
    static buf scratch;
    scratch_clear(&scratch);
    slice *argv = (slice *)(void *)buf_room(&scratch, c->argc * sizeof(slice) + read->source_count * STREAM_ID_SIZE);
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
    queue_kind kind = queue_of(read);
    block_on_keys(c, &(block_terms){.keys = c->argv + c->argc - 2 * read->source_count,
                                    .key_count = read->source_count,
                                    .type = TYPE_STREAM,
                                    .on_any_change = read->in_group,
                                    .queue = queue_name(kind, read->group),
                                    .in_turn = kind == QUEUE_GROUP || kind == QUEUE_NO_ACK,
                                    .deadline = read->deadline,
                                    .retry_at = kind == QUEUE_GROUP || kind == QUEUE_CLAIM ? set_timers(read, kind) : 0,
                                    .argv = read->in_group || c->woken ? NULL : resolve_futures(c, read),
                                    .label = read->consumer});
}

size_t stream_read_find_keys(const slice *argv, size_t argc, size_t *positions) {
    size_t at = 1;
    while (at < argc && !slice_is(argv[at], "streams")) {
        if (slice_is(argv[at], "group")) {
            at += 3;
        } else if (slice_is(argv[at], "count") || slice_is(argv[at], "block") || slice_is(argv[at], "claim")) {
            at += 2;
        } else if (slice_is(argv[at], "noack")) {
            at += 1;
        } else {
            return 0;
        }
    }
    if (at >= argc || (argc - at - 1) % 2) return 0;
    size_t count = (argc - at - 1) / 2;
    for (size_t i = 0; i < count; i++) positions[i] = at + 1 + i;
    return count;
}
