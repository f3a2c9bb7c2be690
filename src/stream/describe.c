#include "stream/describe.h"

#include <inttypes.h>

#include "base/buf.h"
#include "stream/cursor.h"
#include "stream/pending.h"
#include "stream/queue.h"
#include "stream/tokens.h"

typedef struct {
    buf text;
    void (*line)(void *context, slice text);
    void *context;
    const stream *stream;
    int64_t now;
} description;

static void add_word(description *d, slice word) {
    buf_add_text(&d->text, " \"");
    for (size_t i = 0; i < word.len; i++) {
        uint8_t c = (uint8_t)word.ptr[i];
        if (c < ' ' || c > '~' || c == '"' || c == '\\') {
            buf_printf(&d->text, "\\x%02x", c);
        } else {
            buf_add_char(&d->text, (char)c);
        }
    }
    buf_add_char(&d->text, '"');
}

static void add_id(description *d, const char *label, stream_id id) {
    buf_printf(&d->text, "%s %" PRIu64 "-%" PRIu64, label, id.ms, id.seq);
}

static void end_line(description *d) {
    d->line(d->context, buf_slice(&d->text));
    d->text.len = 0;
}

static void describe_entry(description *d, stream_entry entry) {
    char digits[NUM_INT_SIZE];
    add_id(d, "entry", entry.id);
    for (size_t i = 0; i < entry.fields.count; i++) {
        add_word(d, stream_item_text(stream_fields_name(&entry.fields), digits));
        add_word(d, stream_item_text(stream_fields_value(&entry.fields), digits));
    }
    end_line(d);
}

static bool describe_pending(void *context, const pending_entry *entry) {
    description *d = context;
    add_id(d, entry->owner ? "pending" : "released", entry->id);
    buf_printf(&d->text, " deliveries %" PRId64, entry->deliveries);
    if (entry->owner) {
        buf_printf(&d->text, " time %" PRId64 " owner", entry->time);
        add_word(d, entry->owner->member.name);
    }
    end_line(d);
    return true;
}

static void describe_tuples(description *d, const char *label, const tuple_set *set, bool with_number) {
    for (tuple t = {0}; tuple_next_by_id(set, &t); end_line(d)) {
        add_id(d, label, tuple_id(&t, 0));
        if (with_number) buf_printf(&d->text, " %" PRIu64, t.at[2]);
    }
}

static void describe_queue(description *d, const group_queue *q) {
    if (q->terms.due_field.len || q->terms.order_field.len) {
        buf_add_text(&d->text, "terms");
        add_word(d, q->terms.due_field);
        add_word(d, q->terms.order_field);
        end_line(d);
    }
    describe_tuples(d, "waiting", &q->waiting, false);
    describe_tuples(d, "rest", &q->rests, true);
    describe_tuples(d, "orphan", &q->orphans, true);
}

static void describe_group(description *d, stream_group *g) {
    stream_group_losses l = stream_group_get_losses(g);
    buf_add_text(&d->text, "group");
    add_word(d, g->member.name);
    add_id(d, " last-delivered", g->last_delivered);
    buf_printf(&d->text,
               " entries-read %" PRId64 " lost-undelivered %" PRIu64 " lost-pending %" PRIu64 " dead-lettered %" PRIu64,
               g->entries_read, l.lost_undelivered, l.lost_pending, l.dead_lettered);
    end_line(d);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        buf_add_text(&d->text, "consumer");
        add_word(d, consumer->member.name);
        buf_printf(&d->text, " pending %" PRIu64, consumer->pending_count);
        end_line(d);
    }
    pending_cursor at = pending_seek(g, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry entry; pending_next(&at, &entry);) {
        if (entry.owner || queue_rest_end(g, entry.id)) describe_pending(d, &entry);
    }
    pending_visit_by_age(g, PENDING_RELEASED_ONLY, false, describe_pending, d);
    if (g->queue) describe_queue(d, g->queue);
}

static void describe_token(void *context, const stream_token *token) {
    description *d = context;
    stream_id id;
    if (!stream_tokens_find(d->stream, token->producer, token->token, d->now, &id)) return;
    add_id(d, "token", id);
    add_word(d, token->producer);
    add_word(d, token->token);
    buf_printf(&d->text, " time %" PRId64, token->added_at);
    end_line(d);
}

void stream_describe(const stream *s, int64_t now, void (*line)(void *context, slice text), void *context) {
    description d = {.line = line, .context = context, .stream = s, .now = now};
    buf_printf(&d.text, "length %" PRIu64 " entries-added %" PRIu64, s->length, s->entries_added);
    add_id(&d, " last-id", s->last_id);
    add_id(&d, " max-deleted", s->max_deleted);
    end_line(&d);
    stream_cursor at = stream_start(s);
    for (stream_entry entry; stream_next(&at, &entry);) describe_entry(&d, entry);
    for (size_t i = 0; i < stream_group_count(s); i++) describe_group(&d, stream_group_at(s, i));
    stream_token_limits limits;
    if (stream_tokens_get_limits(s, &limits)) {
        buf_printf(&d.text, "token-limits %" PRIu32 " %" PRIu32, limits.duration_s, limits.per_producer);
        end_line(&d);
    }
    stream_tokens_each(s, describe_token, &d);
    buf_free(&d.text);
}
