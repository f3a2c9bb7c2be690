#include "rdb/rewrite_stream.h"

#include "rdb/stream_codec.h"
#include "resp/encode.h"
#include "stream/cursor.h"
#include "stream/id_queue.h"
#include "stream/notes.h"
#include "stream/pending.h"
#include "stream/queue.h"

enum { BATCH_IDS = 1000 };

typedef struct {
    rdb_out *out;
    slice key;
    const stream_group *group;
    /* The IDs of the command that is being gathered, as bulks; for an XCLAIM, all are like `claimed`. */
    buf ids;
    size_t id_count;
    pending_entry claimed;
    slice unowned; /* the reserved consumer for entries that have no owner */
} rewriter;

/* Starts a command that has `more` words after these. */
static buf *begin(rewriter *w, size_t more, const slice *words, size_t count) {
    rdb_out_spill(w->out);
    resp_add_array(&w->out->pending, count + more);
    for (size_t i = 0; i < count; i++) resp_add_bulk(&w->out->pending, words[i]);
    return &w->out->pending;
}

static void add_id(buf *out, stream_id id) {
    char text[STREAM_ID_SIZE];
    resp_add_bulk(out, (slice){text, (size_t)(stream_id_format(text, id) - text)});
}

static void gather_id(rewriter *w, stream_id id) {
    add_id(&w->ids, id);
    w->id_count++;
}

static void add_gathered_ids(rewriter *w) {
    buf_add_slice(&w->out->pending, buf_slice(&w->ids));
    w->ids.len = w->id_count = 0;
}

static void write_entry(rewriter *w, stream_entry entry) {
    buf *out = begin(w, 1 + 2 * entry.fields.count, WORDS(SLICE("XADD"), w->key));
    add_id(out, entry.id);
    for (size_t i = 0; i < entry.fields.count; i++) {
        char digits[NUM_INT_SIZE];
        resp_add_bulk(out, stream_item_text(stream_fields_name(&entry.fields), digits));
        resp_add_bulk(out, stream_item_text(stream_fields_value(&entry.fields), digits));
    }
}

/* The pending IDs that have no payload, once for each group that holds them. */
static id_queue find_missing(const stream *s) {
    id_queue missing = {0};
    for (size_t i = 0; i < stream_group_count(s); i++) {
        stream_cursor entries = stream_start(s);
        pending_cursor at = pending_seek(stream_group_at(s, i), STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
        for (pending_entry pending; pending_next(&at, &pending);) {
            stream_entry entry;
            if (!stream_lookup(&entries, pending.id, &entry))
                id_queue_push(&missing, (id_queue_item){.id = pending.id});
        }
    }
    return missing;
}

/* XCLAIM makes a pending entry only for a payload that exists, so the missing ones get placeholders for the time
 * being. Their IDs go into `placeholders`. */
static void write_entries(rewriter *w, const stream *s, buf *placeholders) {
    id_queue missing = find_missing(s);
    stream_cursor at = stream_start(s);
    stream_entry entry;
    stream_id last_missing = STREAM_ID_MIN;
    for (bool more = stream_next(&at, &entry); (more || missing.count) && !w->out->error;) {
        if (more && (!missing.count || stream_id_less(entry.id, missing.items[0].id))) {
            write_entry(w, entry);
            more = stream_next(&at, &entry);
            continue;
        }
        stream_id id = id_queue_pop(&missing).id;
        if (stream_id_equal(id, last_missing)) continue;
        last_missing = id;
        buf *out = begin(w, 3, WORDS(SLICE("XADD"), w->key));
        add_id(out, id);
        resp_add_bulk(out, SLICE(""));
        resp_add_bulk(out, SLICE(""));
        buf_add(placeholders, &id, sizeof id);
    }
    id_queue_free(&missing);
}

static void delete_placeholders(rewriter *w, slice placeholders) {
    for (size_t at = 0; at < placeholders.len;) {
        stream_id id;
        memcpy(&id, placeholders.ptr + at, sizeof id);
        at += sizeof id;
        gather_id(w, id);
        if (w->id_count < BATCH_IDS && at < placeholders.len) continue;
        begin(w, w->id_count, WORDS(SLICE("XDEL"), w->key));
        add_gathered_ids(w);
    }
}

static void finish_claim(rewriter *w) {
    if (!w->id_count) return;
    slice owner = w->claimed.owner ? w->claimed.owner->member.name : w->unowned;
    buf *out = begin(w, w->id_count + 6, WORDS(SLICE("XCLAIM"), w->key, w->group->member.name, owner, SLICE("0")));
    add_gathered_ids(w);
    resp_add_bulk(out, SLICE("TIME"));
    resp_add_bulk_int(out, w->claimed.time);
    resp_add_bulk(out, SLICE("RETRYCOUNT"));
    resp_add_bulk_int(out, deliveries_exported(w->claimed.deliveries));
    resp_add_bulk(out, SLICE("FORCE"));
    resp_add_bulk(out, SLICE("JUSTID"));
}

static bool claim(void *context, const pending_entry *entry) {
    rewriter *w = context;
    pending_entry next = {entry->id, entry->owner, entry->owner ? entry->time : 0, entry->deliveries};
    if (w->id_count == BATCH_IDS || next.owner != w->claimed.owner || next.time != w->claimed.time ||
        next.deliveries != w->claimed.deliveries) {
        finish_claim(w);
    }
    w->claimed = next;
    gather_id(w, entry->id);
    return true;
}

static void write_group(rewriter *w, stream_group *g) {
    w->group = g;
    w->unowned = STREAM_RELEASED_OWNER;
    add_id(begin(w, 1, WORDS(SLICE("XGROUP"), SLICE("CREATE"), w->key, g->member.name)), g->last_delivered);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        if (consumer->pending_count) continue;
        /* Reading an empty history is how 5.0 makes a consumer. */
        begin(w, 0,
              WORDS(SLICE("XREADGROUP"), SLICE("GROUP"), g->member.name, consumer->member.name, SLICE("STREAMS"),
                    w->key, SLICE("0")));
    }
    pending_cursor at = pending_seek(g, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry entry; pending_next(&at, &entry);) {
        if (entry.owner || queue_rest_end(g, entry.id)) claim(w, &entry);
    }
    pending_visit_by_age(g, PENDING_RELEASED_ONLY, false, claim, w);
    finish_claim(w);
    w->unowned = STREAM_WAITING_OWNER;
    for (stream_id id = STREAM_ID_MIN; queue_next_waiting(g, &id);) claim(w, &(pending_entry){.id = id});
    finish_claim(w);
}

static void note_added(void *notes) { note_break(notes); }

void rewrite_stream(rdb_out *out, slice key, const stream *s) {
    rewriter w = {.out = out, .key = key};
    buf placeholders = {0};
    write_entries(&w, s, &placeholders);
    if (!s->length && !placeholders.len) {
        begin(&w, 0, WORDS(SLICE("XGROUP"), SLICE("CREATE"), key, SLICE(""), SLICE("0"), SLICE("MKSTREAM")));
        begin(&w, 0, WORDS(SLICE("XGROUP"), SLICE("DESTROY"), key, SLICE("")));
    }
    for (size_t i = 0; i < stream_group_count(s); i++) write_group(&w, stream_group_at(s, i));
    delete_placeholders(&w, buf_slice(&placeholders));
    add_id(begin(&w, 1, WORDS(SLICE("XSETID"), key)), s->last_id);

    note_writer notes = note_writer_for_rewrite(out, &stream_notes.kind, &key);
    stream_note_all(&notes.bytes, s, true, note_added, &notes);
    note_finish(&notes);
    rdb_out_spill(out);
    buf_free(&placeholders);
    buf_free(&w.ids);
}
