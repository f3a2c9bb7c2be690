/* Version 1. A record is its kind, then how many strings and numbers it has (a byte each), then those. A number is
 * LEB128; a string is its length as a number and its bytes. A later release may add kinds, and fields at the end of a
 * kind, under the same version: this one refuses those, since its next save would drop them. */
#include "stream/notes.h"

#include "base/varint.h"
#include "stream/queue.h"

typedef enum {
    NOTE_COUNTERS = 1,
    NOTE_GROUP,
    NOTE_CONSUMER,
    NOTE_TOKEN_LIMITS,
    NOTE_TOKEN,
    NOTE_POLL,
    NOTE_TOKEN_TOTALS,
    NOTE_TERMS,
    NOTE_REST,
    NOTE_ORPHAN,
    NOTE_KIND_LIMIT
} note_kind;

enum { MOST_STRINGS = 3, MOST_NUMBERS = 4 };

static const struct {
    uint8_t strings, numbers;
} shapes[NOTE_KIND_LIMIT] = {
    [NOTE_COUNTERS] = {0, 3},     /* entries added, the highest deleted ID */
    [NOTE_GROUP] = {1, 4},        /* name; entries read plus 1, lost undelivered, lost pending, dead-lettered */
    [NOTE_CONSUMER] = {2, 2},     /* group, name; seen, active plus 1 */
    [NOTE_TOKEN_LIMITS] = {0, 2}, /* seconds, tokens per producer */
    [NOTE_TOKEN] = {2, 3},        /* producer, token; ID, when it was added */
    [NOTE_POLL] = {2, 1},         /* group, consumer; when it polled, if later than it was seen */
    [NOTE_TOKEN_TOTALS] = {0, 2}, /* added, duplicates */
    [NOTE_TERMS] = {3, 0},        /* group, due field, order field */
    [NOTE_REST] = {1, 3},         /* group; a pending ID, the end of its rest */
    [NOTE_ORPHAN] = {1, 3},       /* group; a pending ID without a payload, its key's hash */
};

typedef struct {
    uint8_t kind;
    slice strings[MOST_STRINGS];
    uint64_t numbers[MOST_NUMBERS];
} note;

static void add_note(buf *out, note n) {
    buf_add(out, (uint8_t[]){n.kind, shapes[n.kind].strings, shapes[n.kind].numbers}, 3);
    for (size_t i = 0; i < shapes[n.kind].strings; i++) varint_add_string(out, n.strings[i]);
    for (size_t i = 0; i < shapes[n.kind].numbers; i++) varint_add(out, n.numbers[i]);
}

void stream_note_counters(buf *out, const stream *s) {
    add_note(out, (note){NOTE_COUNTERS, .numbers = {s->entries_added, s->max_deleted.ms, s->max_deleted.seq}});
}

void stream_note_group(buf *out, const stream_group *g) {
    stream_group_losses l = stream_group_get_losses(g);
    add_note(out, (note){NOTE_GROUP,
                         {g->member.name},
                         {(uint64_t)g->entries_read + 1, l.lost_undelivered, l.lost_pending, l.dead_lettered}});
}

void stream_note_consumer(buf *out, const stream_group *g, const stream_consumer *consumer) {
    add_note(out, (note){NOTE_CONSUMER,
                         {g->member.name, consumer->member.name},
                         {(uint64_t)consumer->seen_time, (uint64_t)consumer->active_time + 1}});
}

void stream_note_terms(buf *out, const stream_group *g) {
    const job_terms *terms = &g->queue->terms;
    add_note(out, (note){NOTE_TERMS, .strings = {g->member.name, terms->due_field, terms->order_field}});
}

void stream_note_rest(buf *out, const stream_group *g, stream_id id) {
    int64_t end = queue_rest_end(g, id);
    if (end) add_note(out, (note){NOTE_REST, {g->member.name}, {id.ms, id.seq, (uint64_t)end}});
}

void stream_note_token_limits(buf *out, const stream *s) {
    stream_token_limits limits;
    if (!stream_tokens_get_limits(s, &limits)) return;
    add_note(out, (note){NOTE_TOKEN_LIMITS, .numbers = {limits.duration_s, limits.per_producer}});
}

void stream_note_token_totals(buf *out, const stream *s) {
    const stream_token_totals *totals = stream_tokens_totals(s);
    if (totals && (totals->added || totals->duplicates))
        add_note(out, (note){NOTE_TOKEN_TOTALS, .numbers = {totals->added, totals->duplicates}});
}

void stream_note_token(buf *out, const stream_token *token) {
    add_note(
        out,
        (note){NOTE_TOKEN, {token->producer, token->token}, {token->id.ms, token->id.seq, (uint64_t)token->added_at}});
}

typedef struct {
    buf *out;
    void (*added)(void *context);
    void *context;
} note_sink;

static void announce(const note_sink *sink) {
    if (sink->added) sink->added(sink->context);
}

static void note_each_token(void *context, const stream_token *token) {
    const note_sink *sink = context;
    stream_note_token(sink->out, token);
    announce(sink);
}

static void note_each_tuple(const note_sink *sink, note_kind kind, const stream_group *g, const tuple_set *set) {
    for (tuple t = {0}; tuple_next_by_id(set, &t); announce(sink))
        add_note(sink->out, (note){(uint8_t)kind, {g->member.name}, {t.at[0], t.at[1], t.at[2]}});
}

static void note_queue(const note_sink *sink, const stream_group *g) {
    if (g->queue->terms.due_field.len || g->queue->terms.order_field.len) {
        stream_note_terms(sink->out, g);
        announce(sink);
    }
    note_each_tuple(sink, NOTE_ORPHAN, g, &g->queue->orphans);
    note_each_tuple(sink, NOTE_REST, g, &g->queue->rests);
}

static void note_whole_group(const note_sink *sink, const stream_group *g, bool everything) {
    stream_group_losses l = stream_group_get_losses(g);
    if (everything || l.lost_undelivered || l.lost_pending || l.dead_lettered ||
        g->entries_read != stream_entries_read_at(g->stream, g->last_delivered)) {
        stream_note_group(sink->out, g);
        announce(sink);
    }
    if (g->queue) note_queue(sink, g);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        bool has_polled = consumer->polled_time > consumer->seen_time;
        if (!everything && !has_polled && consumer->active_time == consumer->seen_time) continue;
        stream_note_consumer(sink->out, g, consumer);
        if (has_polled)
            add_note(sink->out,
                     (note){NOTE_POLL, {g->member.name, consumer->member.name}, {(uint64_t)consumer->polled_time}});
        announce(sink);
    }
}

void stream_note_all(buf *out, const stream *s, bool as_commands, void (*added)(void *context), void *context) {
    note_sink sink = {out, added, context};
    /* A loader derives each group's counter from the stream's, so those hold only if these do. */
    bool everything = as_commands || s->entries_added != s->length || !stream_id_is_zero(s->max_deleted);
    if (everything) {
        stream_note_counters(out, s);
        announce(&sink);
    }
    for (size_t i = 0; i < stream_group_count(s); i++) note_whole_group(&sink, stream_group_at(s, i), everything);
    if (!s->tokens) return;
    stream_note_token_limits(out, s);
    stream_note_token_totals(out, s);
    announce(&sink);
    stream_tokens_each(s, note_each_token, &sink);
}

/* `*is_known` says whether this release knows its kind and all its fields. */
static note read_note(reader *r, bool *is_known) {
    note n = {.kind = reader_byte(r)};
    uint8_t strings = reader_byte(r), numbers = reader_byte(r);
    if (n.kind < NOTE_KIND_LIMIT && (strings < shapes[n.kind].strings || numbers < shapes[n.kind].numbers))
        reader_fail(r);
    *is_known = n.kind > 0 && n.kind < NOTE_KIND_LIMIT && strings == shapes[n.kind].strings &&
                numbers == shapes[n.kind].numbers;
    for (size_t i = 0; i < strings; i++) {
        slice string = varint_read_string(r);
        if (i < MOST_STRINGS) n.strings[i] = string;
    }
    for (size_t i = 0; i < numbers; i++) {
        uint64_t number = varint_read(r);
        if (i < MOST_NUMBERS) n.numbers[i] = number;
    }
    return n;
}

static bool is_count(uint64_t number) { return number <= INT64_MAX; }
static bool is_count_plus_one(uint64_t number) { return number == 0 || is_count(number - 1); }

static bool is_sound(const note *n, bool *has_token_limits) {
    const uint64_t *v = n->numbers;
    switch (n->kind) {
    case NOTE_COUNTERS: return is_count(v[0]);
    case NOTE_GROUP: return is_count_plus_one(v[0]) && is_count(v[1] | v[2] | v[3]);
    case NOTE_CONSUMER: return is_count(v[0]) && is_count_plus_one(v[1]);
    case NOTE_TOKEN_LIMITS:
        *has_token_limits = true;
        return v[0] - 1 < STREAM_TOKEN_MAX_DURATION_S && v[1] - 1 < STREAM_TOKEN_MAX_PER_PRODUCER;
    case NOTE_TOKEN: return *has_token_limits && is_count(v[2]);
    case NOTE_TOKEN_TOTALS: return *has_token_limits;
    case NOTE_REST: return v[2] > 0 && is_count(v[2]);
    case NOTE_POLL: return is_count(v[0]);
    default: return true;
    }
}

static void apply_to_group(stream_group *g, const note *n) {
    const uint64_t *v = n->numbers;
    if (n->kind == NOTE_GROUP) {
        g->entries_read = (int64_t)(v[0] - 1);
        stream_group_set_losses(g, (stream_group_losses){v[1], v[2], v[3]});
        return;
    }
    stream_consumer *consumer = stream_consumer_find(g, n->strings[1]);
    if (!consumer) return;
    if (n->kind == NOTE_POLL) {
        consumer->polled_time = (int64_t)v[0];
        return;
    }
    consumer->seen_time = (int64_t)v[0];
    consumer->active_time = (int64_t)(v[1] - 1);
}

static void apply_to_queue(group_queue *q, const note *n) {
    stream_id id = {n->numbers[0], n->numbers[1]};
    if (n->kind == NOTE_TERMS) {
        queue_set_terms(q, (job_terms){n->strings[1], n->strings[2]});
    } else if (n->kind == NOTE_REST) {
        queue_start_rest(q, id, (int64_t)n->numbers[2]);
    } else {
        queue_restore_orphan(q, id, n->numbers[2]);
    }
}

static void apply(stream *s, const note *n) {
    const uint64_t *v = n->numbers;
    switch (n->kind) {
    case NOTE_COUNTERS:
        s->entries_added = v[0] > s->length ? v[0] : s->length;
        s->max_deleted = (stream_id){v[1], v[2]};
        break;
    case NOTE_GROUP:
    case NOTE_CONSUMER:
    case NOTE_POLL: {
        stream_group *g = stream_group_find(s, n->strings[0]);
        if (g) apply_to_group(g, n);
        break;
    }
    case NOTE_TERMS:
    case NOTE_REST:
    case NOTE_ORPHAN: {
        stream_group *g = stream_group_find(s, n->strings[0]);
        if (g) apply_to_queue(queue_obtain(g, 0), n);
        break;
    }
    case NOTE_TOKEN_LIMITS: stream_tokens_set_limits(s, (stream_token_limits){(uint32_t)v[0], (uint32_t)v[1]}); break;
    case NOTE_TOKEN_TOTALS: *stream_tokens_totals(s) = (stream_token_totals){v[0], v[1]}; break;
    case NOTE_TOKEN:
        stream_tokens_add(s, &(stream_token){n->strings[0], n->strings[1], {v[0], v[1]}, (int64_t)v[2], true});
        break;
    default: break;
    }
}

const char *stream_notes_apply(stream *s, slice notes) {
    reader r = reader_over(notes);
    uint8_t version = reader_byte(&r);
    if (version > STREAM_NOTES_VERSION) return "the stream's notes are of a later version";
    if (version == 0) return "the stream's notes have no version";
    bool has_token_limits = s->tokens != NULL, is_known;
    for (reader check = r; reader_left(&check);) {
        note n = read_note(&check, &is_known);
        if (check.failed) return "the stream's notes are cut short";
        if (!is_known) return "they hold a record of a later release";
        if (!is_sound(&n, &has_token_limits)) return "the stream's notes hold an impossible value";
    }
    while (reader_left(&r)) {
        note n = read_note(&r, &is_known);
        apply(s, &n);
    }
    return NULL;
}
