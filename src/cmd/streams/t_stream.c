/* The commands that read entries: XLEN, XRANGE, XREVRANGE, XREAD and XREADGROUP. */
#include "cmd/streams/t_stream.h"

#include "broker/dead_letter.h"
#include "broker/effect.h"
#include "cmd/streams/family.h"
#include "cmd/streams/stream_deliver.h"
#include "cmd/streams/stream_read.h"
#include "cmd/streams/stream_reply.h"
#include "cmd/streams/stream_slices.h"
#include "exec/payload_wait.h"

/* The first entry from `start` to `end`. When they are equal, the cursor's place spares the search. */
ALWAYS_INLINE bool find_first(stream_cursor *at, stream_id start, stream_id end, stream_entry *entry) {
    if (stream_id_equal(start, end)) return stream_lookup(at, start, entry);
    *at = stream_seek(at->stream, start);
    return stream_next(at, entry) && !stream_id_less(end, entry->id);
}

static size_t serve_forward(reply *r, const stream *s, stream_range range) {
    stream_id_printer printer = {0};
    stream_cursor at = stream_start(s);
    stream_entry entry;
    if (!range.count || !find_first(&at, range.start, range.end, &entry)) return 0;
    stream_note_use(&at);
    size_t served = 0;
    do {
        reply_stream_entry(r, &printer, &entry);
    } while (++served < range.count && stream_next(&at, &entry) && !stream_id_less(range.end, entry.id));
    return served;
}

static size_t serve_backward(reply *r, const stream *s, stream_range range) {
    stream_id_printer printer = {0};
    stream_cursor at = stream_seek_after(s, range.end);
    size_t served = 0;
    for (stream_entry entry; served < range.count; served++) {
        if (!stream_previous(&at, &entry) || stream_id_less(entry.id, range.start)) break;
        reply_stream_entry(r, &printer, &entry);
    }
    if (served) stream_note_use(&at);
    return served;
}

/* The consumer's pending entries from `start` on. One whose payload is gone keeps its ID, has a null, and does not
 * count as delivered again. */
static void serve_history(delivery *d, stream_id start) {
    const stream_ref *ref = d->ref;
    pending_cursor walk = pending_seek(d->group, start, d->consumer, PENDING_ANY_TIME);
    stream_cursor at = stream_start(ref->stream);
    size_t delivered = 0;
    for (pending_entry pending; d->served < d->most && pending_next(&walk, &pending);) {
        stream_entry entry;
        if (!find_first(&at, pending.id, pending.id, &entry)) {
            reply_id_row(d->reply, &delivery_printer, pending.id, 2);
            reply_null_array(d->reply);
            d->served++;
            continue;
        }
        if (dead_letter_is_due(d->rule, &pending) && dead_letter(ref, d->group, &pending, DEAD_EXHAUSTED)) {
            if (++d->dead_lettered == ATOMIC_BUDGET) break;
            continue;
        }
        pending.time = ref->now;
        pending.deliveries = deliveries_plus_one(pending.deliveries);
        pending_update(&walk, d->consumer, pending.time, pending.deliveries);
        effect_pending(ref, d->group, pending, false);
        reply_stream_entry_with(d->reply, &delivery_printer, &entry, 0);
        d->served++;
        delivered++;
    }
    effect_flush(ref);
    if (delivered) stream_changed(ref, d->group, 0, NULL, delivered);
}

/* `range.start` is the last ID that the reader does not want. */
static size_t serve_reader(reply *r, const stream_ref *ref, stream_range range, const stream_reader *reader,
                           unsigned flags) {
    stream_group *g = reader->group;
    delivery d = {r, ref,         reader, g, stream_group_rule_for(ref, g), stream_consumer_find(g, reader->name),
                  0, range.count, 0};

    bool is_history = flags & STREAM_RWR_HISTORY;
    bool has_successor = stream_id_increment(&range.start), no_ack = flags & STREAM_RWR_NOACK;
    if (is_history) {
        ensure_consumer(&d, true);
        d.consumer->seen_time = ref->now;
        if (has_successor) serve_history(&d, range.start);
    } else {
        deliver_next(&d, no_ack);
    }
    if (unlikely(d.rule->redeliver_on_close) && d.consumer) consumer_note_connection(ref, g, d.consumer, d.rule);
    return d.served;
}

size_t streamReplyWithRange(reply *r, const stream_ref *ref, stream_range range, const stream_reader *reader,
                            unsigned flags) {
    reply_opening entries = reply_open(r, SHAPE_ARRAY, min_size(range.count, ref->stream->length));
    size_t served = 0;
    if (reader) {
        served = serve_reader(r, ref, range, reader, flags);
    } else if (!(flags & STREAM_RWR_EXCLUSIVE) || stream_id_increment(&range.start)) {
        served = (flags & STREAM_RWR_REVERSE ? serve_backward : serve_forward)(r, ref->stream, range);
    }
    reply_close(r, entries, served);
    return served;
}

static void xlen_command(call *c) {
    stream_ref ref;
    if (stream_open(c, c->argv[1], FOR_READING, &ref))
        reply_int(c->reply, ref.stream ? (int64_t)ref.stream->length : 0);
}

static bool parse_range(call *c, bool reverse, stream_range *range) {
    if (!arg_range_start(c, reverse ? 3 : 2, &range->start) || !arg_range_end(c, reverse ? 2 : 3, &range->end))
        return false;
    for (size_t at = 4; at < c->argc; at += 2) {
        int64_t count;
        if (!arg_is(c, at, "count") || at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
        if (!arg_int(c, at + 1, &count)) return false;
        range->count = (size_t)max_i64(count, 0);
    }
    return true;
}

static uint64_t count_within(const stream *s, stream_range range) {
    if (stream_id_less(range.end, range.start)) return 0;
    return s->length - stream_count_below(s, range.start) - stream_count_above(s, range.end);
}

static void range_command(call *c, unsigned flags) {
    stream_range range = {.count = SIZE_MAX};
    stream_ref ref;
    if (!parse_range(c, flags & STREAM_RWR_REVERSE, &range) || !stream_open(c, c->argv[1], FOR_READING, &ref)) return;
    if (!ref.stream) {
        reply_array(c->reply, 0);
    } else if (!range.count) {
        reply_null_array(c->reply);
    } else {
        size_t mark = payloads_begin(c);
        /* Otherwise it would open the entry after its last, whose block may be slow to read, or damaged. */
        if (mark != PAYLOADS_NO_MARK) range.count = (size_t)min_u64(range.count, count_within(ref.stream, range));
        streamReplyWithRange(c->reply, &ref, range, NULL, flags);
        payloads_end(c, mark);
    }
}

static void xrange_command(call *c) { range_command(c, 0); }
static void xrevrange_command(call *c) { range_command(c, STREAM_RWR_REVERSE); }

/* Adds one stream to the reply of XREAD or XREADGROUP. Returns false if it has nothing to say. */
static bool read_stream(reply *r, const read_request *read, const read_source *source) {
    if (!source->ref.stream || source->position == READ_FUTURE) return false;
    stream_range range = {source->after, STREAM_ID_MAX, read->count};
    stream_reader reader = {source->group, read->consumer, read->claim_idle, source->plan};
    unsigned flags = STREAM_RWR_EXCLUSIVE | (read->no_ack ? STREAM_RWR_NOACK : 0);
    if (source->position == READ_NEW) {
        range.start = source->group->last_delivered;
    } else if (source->position == READ_LAST) {
        range = (stream_range){STREAM_ID_MIN, STREAM_ID_MAX, 1};
        flags = STREAM_RWR_REVERSE;
    }
    bool names_an_id = read->in_group && source->position != READ_NEW;
    if (names_an_id) flags |= STREAM_RWR_HISTORY;

    size_t before = r->out.len;
    reply_next_pair(r, SHAPE_KEYED);
    reply_bulk(r, source->ref.key);
    if (streamReplyWithRange(r, &source->ref, range, read->in_group ? &reader : NULL, flags) || names_an_id)
        return true;
    reply_truncate(r, before);
    return false;
}

/* As in 5.0, a woken read answers with one stream: the one that woke it. */
static size_t read_one_stream(call *c, const read_request *read) {
    for (size_t i = 0; i < read->source_count; i++) {
        const read_source *source = &read->sources[i];
        if (slice_equal(source->ref.key, *read->waking_key) && read_stream(c->reply, read, source)) return 1;
    }
    return 0;
}

static void read_command(call *c, bool in_group) {
    read_request read;
    if (!stream_read_parse(c, in_group, &read)) return;
    bool has_rules =
        in_group && unlikely(stream_rules.for_streams.count || stream_rules.for_groups.count || queue_count);
    if ((has_rules || fetch_may_be_needed()) && !stream_read_prepare(c, &read)) return;
    reply_opening streams = reply_open(c->reply, SHAPE_KEYED, 1);
    size_t answered = 0;
    if (read.waking_key) {
        answered = read_one_stream(c, &read);
    } else {
        for (size_t i = 0; i < read.source_count && !c->reply->overflowed; i++)
            answered += read_stream(c->reply, &read, &read.sources[i]);
    }
    if (answered > 1) reply_close(c->reply, streams, answered);
    if (answered) return;
    reply_cancel(c->reply, streams);
    stream_read_wait(c, &read);
}

static void xread_command(call *c) { read_command(c, false); }
static void xreadgroup_command(call *c) { read_command(c, true); }

static void xread_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    stream_read_visit_keys(argv, argc, KEY_READ, visitor);
}

/* A group's read changes who owns what, and may dead-letter. Redis asks only for the right to read. */
static void xreadgroup_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    stream_read_visit_keys(argv, argc, KEY_EXCHANGED, visitor);
}

const command_spec stream_read_commands[] = {
    {"xlen", xlen_command, 2, CMD_READONLY | CMD_FAST, "5.0.0", "@read @stream @fast", ONE_KEY(KEY_INSPECTED)},
    {"xrange", xrange_command, -4, CMD_READONLY, "5.0.0", "@read @stream @slow", ONE_KEY(KEY_READ)},
    {"xrevrange", xrevrange_command, -4, CMD_READONLY, "5.0.0", "@read @stream @slow", ONE_KEY(KEY_READ)},
    {"xread", xread_command, -4, CMD_READONLY | CMD_NOSCRIPT | CMD_SCRIPT_MAY_CALL, "5.0.0",
     "@read @stream @slow @blocking", KEYS(KEYS_AFTER("STREAMS", 1, 2, KEY_READ)), .find_keys = xread_keys,
     SHOWN_KEYS(1, 1, 1)},
    {"xreadgroup", xreadgroup_command, -7, CMD_WRITE | CMD_NOSCRIPT | CMD_SCRIPT_MAY_CALL | CMD_KEEPS_WORDS, "5.0.0",
     "@write @stream @slow @blocking", KEYS(KEYS_AFTER("STREAMS", 4, 2, KEY_EXCHANGED)), .find_keys = xreadgroup_keys,
     SHOWN_KEYS(1, 1, 1)},
    {0},
};
