#include "rdb/rewrite_stream.h"

#include <errno.h>

#include "base/mem.h"
#include "rdb/stream_codec.h"
#include "resp/encode.h"
#include "stream/cursor.h"
#include "stream/id_queue.h"
#include "stream/notes.h"
#include "stream/pending.h"
#include "stream/queue.h"

enum { BATCH_IDS = 1000, BATCH_BYTES = 64 << 10 };

typedef enum { ENTRIES, GROUP, OWNED, RELEASED, WAITING, DELETIONS, ENDING, DONE } rewrite_phase;

/* IDs that were added in one step, some of which may have to be deleted again. */
typedef struct {
    stream_id after, last;
    size_t count;
    buf ids; /* for each, varints: the rise of its time, and its sequence number */
} added_batch;

struct stream_rewriter {
    rdb_out *out;
    slice key;
    rewrite_phase phase;
    stream_id after; /* the last that this phase has dealt with */
    size_t next;     /* group, or batch */
    bool has_made_key;
    buf batches;       /* of added_batch */
    id_queue released; /* of this group, by their order of release */

    /* Within a step: the IDs of the command that is being gathered, as bulks. For an XCLAIM, all are like `claimed`. */
    stream_group *group;
    buf ids;
    size_t id_count;
    pending_entry claimed;
};

/* Starts a command that has `more` words after these. */
static buf *begin(stream_rewriter *w, size_t more, const slice *words, size_t count) {
    rdb_out_spill(w->out);
    resp_add_array(&w->out->pending, count + more);
    for (size_t i = 0; i < count; i++) resp_add_bulk(&w->out->pending, words[i]);
    return &w->out->pending;
}

static void add_id(buf *out, stream_id id) {
    char text[STREAM_ID_SIZE];
    resp_add_bulk(out, (slice){text, (size_t)(stream_id_format(text, id) - text)});
}

static void gather_id(stream_rewriter *w, stream_id id) {
    add_id(&w->ids, id);
    w->id_count++;
}

static void add_gathered_ids(stream_rewriter *w) {
    buf_add_slice(&w->out->pending, buf_slice(&w->ids));
    w->ids.len = w->id_count = 0;
}

static void enter(stream_rewriter *w, rewrite_phase phase) {
    w->phase = phase;
    w->after = STREAM_ID_MIN;
}

/* Returns the bytes of its fields. */
static size_t write_entry(stream_rewriter *w, stream_entry entry) {
    if (unlikely(!entry.fields.count)) w->out->error = EIO; /* a miss */
    buf *out = begin(w, 1 + 2 * entry.fields.count, WORDS(SLICE("XADD"), w->key));
    add_id(out, entry.id);
    size_t start = out->len;
    for (size_t i = 0; i < entry.fields.count; i++) {
        char digits[NUM_INT_SIZE];
        resp_add_bulk(out, stream_item_text(stream_fields_name(&entry.fields), digits));
        resp_add_bulk(out, stream_item_text(stream_fields_value(&entry.fields), digits));
    }
    return out->len - start;
}

static void write_placeholder(stream_rewriter *w, stream_id id) {
    buf *out = begin(w, 3, WORDS(SLICE("XADD"), w->key));
    add_id(out, id);
    resp_add_bulk(out, SLICE(""));
    resp_add_bulk(out, SLICE(""));
}

static bool next_pending(stream_group *g, pending_cursor *at, stream_id after, pending_entry *entry) {
    if (!at->group) {
        if (!stream_id_increment(&after)) return false;
        *at = pending_seek(g, after, NULL, PENDING_ANY_TIME);
    }
    return pending_next(at, entry);
}

/* The pending IDs above `after` that have no payload, once for each group that holds them. It lowers `*last` if they
 * are too many for one step. */
static id_queue find_missing(const stream *s, stream_id after, stream_id *last) {
    id_queue missing = {0};
    for (size_t i = 0; i < stream_group_count(s); i++) {
        stream_cursor entries = stream_seek_after(s, after);
        pending_cursor at = {0};
        size_t found = 0;
        for (pending_entry p; next_pending(stream_group_unordered(s, i), &at, after, &p);) {
            if (stream_id_less(*last, p.id)) break;
            if (stream_has_id(&entries, p.id)) continue;
            id_queue_push(&missing, (id_queue_item){.id = p.id});
            if (++found == BATCH_IDS) *last = p.id;
        }
    }
    return missing;
}

static void note_added(added_batch *batch, stream_id id) {
    varint_add(&batch->ids, id.ms - batch->last.ms);
    varint_add(&batch->ids, id.seq);
    batch->last = id;
    batch->count++;
}

/* XCLAIM makes a pending entry only for a payload that exists, so the missing ones get placeholders for the time
 * being. Returns whether it has reached `end`. */
static bool write_entries(stream_rewriter *w, const stream *s, stream_id end, bool may_change) {
    stream_cursor at = stream_seek_after(s, w->after);
    stream_id last = end, id;
    for (size_t count = 1; count <= BATCH_IDS && stream_step(&at, &id); count++) {
        if (count == BATCH_IDS) last = id;
    }
    id_queue missing = find_missing(s, w->after, &last);
    added_batch batch = {.after = w->after, .last = w->after};
    at = stream_seek_after(s, w->after);
    stream_entry entry;
    size_t bytes = 0;
    for (bool more = stream_next(&at, &entry); more || missing.count;) {
        bool is_entry = more && (!missing.count || stream_id_less(entry.id, missing.items[0].id));
        id = is_entry ? entry.id : id_queue_pop(&missing).id;
        if (stream_id_less(last, id)) break;
        if (stream_id_equal(id, batch.last)) continue;
        note_added(&batch, id);
        if (is_entry) {
            bytes += write_entry(w, entry);
            more = stream_next(&at, &entry);
        } else {
            write_placeholder(w, id);
            may_change = true;
        }
        if (bytes >= BATCH_BYTES || w->out->error) last = id;
    }
    id_queue_free(&missing);
    w->has_made_key |= batch.count > 0;
    w->after = last;
    if (may_change && batch.count) {
        buf_add(&w->batches, &batch, sizeof batch);
    } else {
        buf_free(&batch.ids);
    }
    return stream_id_equal(last, end);
}

static size_t batch_count(const stream_rewriter *w) { return w->batches.len / sizeof(added_batch); }
static added_batch *batch_at(const stream_rewriter *w, size_t index) {
    return (added_batch *)(void *)w->batches.data + index;
}

static void finish_deletion(stream_rewriter *w) {
    if (!w->id_count) return;
    begin(w, w->id_count, WORDS(SLICE("XDEL"), w->key));
    add_gathered_ids(w);
}

/* Placeholders, and entries that have gone since they were written. */
static void write_deletions(stream_rewriter *w, const stream *s, const added_batch *batch) {
    if (stream_count_above(s, batch->after) - stream_count_above(s, batch->last) == batch->count) return;
    stream_cursor at = stream_start(s);
    stream_id id = batch->after;
    for (reader r = reader_over(buf_slice(&batch->ids)); reader_left(&r);) {
        id.ms += varint_read(&r);
        id.seq = varint_read(&r);
        if (!stream_has_id(&at, id)) gather_id(w, id);
        if (w->id_count == BATCH_IDS) finish_deletion(w);
    }
    finish_deletion(w);
}

static void finish_claim(stream_rewriter *w) {
    if (!w->id_count) return;
    slice unowned = w->phase == WAITING ? STREAM_WAITING_OWNER : STREAM_RELEASED_OWNER;
    slice owner = w->claimed.owner ? w->claimed.owner->member.name : unowned;
    buf *out = begin(w, w->id_count + 6, WORDS(SLICE("XCLAIM"), w->key, w->group->member.name, owner, SLICE("0")));
    add_gathered_ids(w);
    resp_add_bulk(out, SLICE("TIME"));
    resp_add_bulk_int(out, w->claimed.time);
    resp_add_bulk(out, SLICE("RETRYCOUNT"));
    resp_add_bulk_int(out, deliveries_exported(w->claimed.deliveries));
    resp_add_bulk(out, SLICE("FORCE"));
    resp_add_bulk(out, SLICE("JUSTID"));
}

static void claim(stream_rewriter *w, pending_entry entry) {
    if (!entry.owner) entry.time = 0;
    if (entry.owner != w->claimed.owner || entry.time != w->claimed.time || entry.deliveries != w->claimed.deliveries) {
        finish_claim(w);
    }
    w->claimed = entry;
    gather_id(w, entry.id);
}

static void write_group(stream_rewriter *w) {
    const stream_group *g = w->group;
    add_id(begin(w, 1, WORDS(SLICE("XGROUP"), SLICE("CREATE"), w->key, g->member.name)), g->last_delivered);
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        if (consumer->pending_count) continue;
        /* Reading an empty history is how 5.0 makes a consumer. */
        begin(w, 0,
              WORDS(SLICE("XREADGROUP"), SLICE("GROUP"), g->member.name, consumer->member.name, SLICE("STREAMS"),
                    w->key, SLICE("0")));
    }
}

/* Each of these three deals with one entry, or returns false at the end of its phase. */
static bool claim_owned(stream_rewriter *w, pending_cursor *at) {
    pending_entry entry;
    if (!next_pending(w->group, at, w->after, &entry)) return false;
    w->after = entry.id;
    if (entry.owner || queue_rest_end(w->group, entry.id)) {
        claim(w, entry);
    } else {
        id_queue_push(&w->released, (id_queue_item){.time = entry.time, .id = entry.id});
    }
    return true;
}

static bool claim_released(stream_rewriter *w) {
    pending_entry entry;
    if (!w->released.count || !pending_find(w->group, id_queue_pop(&w->released).id, &entry)) return false;
    claim(w, entry);
    return true;
}

static bool claim_waiting(stream_rewriter *w) {
    if (!queue_next_waiting(w->group, &w->after)) return false;
    claim(w, (pending_entry){.id = w->after});
    return true;
}

/* Returns whether the phase is over. */
static bool write_claims(stream_rewriter *w) {
    pending_cursor at = {0};
    bool more = true;
    for (size_t count = 0; more && count < BATCH_IDS; count++) {
        more = w->phase == OWNED ? claim_owned(w, &at) : w->phase == RELEASED ? claim_released(w) : claim_waiting(w);
    }
    finish_claim(w);
    return !more;
}

static void break_notes(void *notes) { note_break(notes); }

static void write_ending(stream_rewriter *w, const stream *s) {
    add_id(begin(w, 1, WORDS(SLICE("XSETID"), w->key)), s->last_id);
    note_writer notes = note_writer_for_rewrite(w->out, &stream_notes.kind, &w->key);
    stream_note_all(&notes.bytes, s, true, break_notes, &notes);
    note_finish(&notes);
    rdb_out_spill(w->out);
}

static void enter_group(stream_rewriter *w, const stream *s, size_t index) {
    bool exists = index < stream_group_count(s);
    enter(w, exists ? GROUP : DELETIONS);
    w->next = exists ? index : 0;
}

bool stream_rewrite_ahead(stream_rewriter *w, const stream *s) { return write_entries(w, s, s->last_id, true); }

bool stream_rewrite_step(stream_rewriter *w, const stream *s) {
    if (w->phase >= GROUP && w->phase <= WAITING) w->group = stream_group_at(s, w->next);
    switch (w->phase) {
    case ENTRIES:
        if (!write_entries(w, s, STREAM_ID_MAX, false)) break;
        if (!w->has_made_key) {
            begin(w, 0, WORDS(SLICE("XGROUP"), SLICE("CREATE"), w->key, SLICE(""), SLICE("0"), SLICE("MKSTREAM")));
            begin(w, 0, WORDS(SLICE("XGROUP"), SLICE("DESTROY"), w->key, SLICE("")));
        }
        enter_group(w, s, 0);
        break;
    case GROUP:
        write_group(w);
        enter(w, OWNED);
        break;
    case OWNED:
    case RELEASED:
        if (write_claims(w)) enter(w, w->phase + 1);
        break;
    case WAITING:
        if (write_claims(w)) enter_group(w, s, w->next + 1);
        break;
    case DELETIONS:
        if (w->next < batch_count(w)) {
            write_deletions(w, s, batch_at(w, w->next++));
        } else {
            enter(w, ENDING);
        }
        break;
    case ENDING:
        write_ending(w, s);
        enter(w, DONE);
        break;
    case DONE: break;
    }
    return w->phase == DONE;
}

stream_rewriter *stream_rewriter_new(rdb_out *out, slice key) {
    return mem_dup(&(stream_rewriter){.out = out, .key = key}, sizeof(stream_rewriter));
}

void stream_rewriter_free(stream_rewriter *w) {
    if (!w) return;
    for (size_t i = 0; i < batch_count(w); i++) buf_free(&batch_at(w, i)->ids);
    buf_free(&w->batches);
    buf_free(&w->ids);
    id_queue_free(&w->released);
    mem_free(w);
}

void rewrite_stream(rdb_out *out, slice key, const stream *s) {
    stream_rewriter *w = stream_rewriter_new(out, key);
    while (!out->error && !stream_rewrite_step(w, s)) continue;
    stream_rewriter_free(w);
}
