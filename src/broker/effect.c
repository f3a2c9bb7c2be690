#include "broker/effect.h"

#include "broker/id_bulk.h"
#include "rdb/stream_codec.h"
#include "stream/notes.h"

/* Starts a command of `word_count` words with its name. */
static buf *begin(const stream_ref *ref, slice name, size_t word_count) {
    buf *out = journal_begin_effect(ref->db, TO_AOF | TO_REPLICAS);
    resp_add_array(out, word_count);
    resp_add_bulk(out, name);
    return out;
}

static void add_id(buf *out, stream_id_printer *printer, stream_id id) {
    buf_end_at(out, resp_put_stream_id(buf_room(out, ID_BULK_SIZE), printer, id));
}

static void add_number(buf *out, slice option, int64_t value) {
    resp_add_bulk(out, option);
    resp_add_bulk_int(out, value);
}

void effect_added(const stream_ref *ref, stream_id id, const uint64_t *kept, const slice *words, size_t count,
                  slice encoded) {
    static stream_id_printer printer;
    if (!journal_wants_effects()) return;
    buf *out = begin(ref, SLICE("XADD"), count + (kept ? 5 : 3));
    resp_add_bulk(out, ref->key);
    if (kept) add_number(out, SLICE("MAXLEN"), (int64_t)*kept);
    add_id(out, &printer, id);
    if (encoded.len) {
        buf_add_slice(out, encoded);
        return;
    }
    for (size_t i = 0; i < count; i++) resp_add_bulk(out, words[i]);
}

void effect_trimmed(const stream_ref *ref, uint64_t kept) {
    if (!journal_wants_effects()) return;
    buf *out = begin(ref, SLICE("XTRIM"), 4);
    resp_add_bulk(out, ref->key);
    add_number(out, SLICE("MAXLEN"), (int64_t)kept);
}

static slice id_text(char *room, stream_id id) { return (slice){room, (size_t)(stream_id_format(room, id) - room)}; }

void effect_last_id(const stream_ref *ref) {
    char room[STREAM_ID_SIZE];
    journal_effect_words(ref->db, WORDS(SLICE("XSETID"), ref->key, id_text(room, ref->stream->last_id)));
}

static void group_at_position(const stream_ref *ref, const stream_group *g, bool is_new) {
    char room[STREAM_ID_SIZE];
    slice words[] = {SLICE("XGROUP"), is_new ? SLICE("CREATE") : SLICE("SETID"), ref->key,
                     g->member.name,  id_text(room, g->last_delivered),          SLICE("MKSTREAM")};
    journal_effect_words(ref->db, words, countof(words) - !is_new);
    if (g->entries_read != STREAM_UNKNOWN) effect_note_group(ref, g, NULL);
}

void effect_group_created(const stream_ref *ref, const stream_group *g) { group_at_position(ref, g, true); }

void effect_group_position(const stream_ref *ref, const stream_group *g) {
    if (journal_wants_effects()) group_at_position(ref, g, false);
}

/* A history read is 5.0's only way to make a consumer that owns nothing. */
void effect_consumer_created(const stream_ref *ref, const stream_group *g, const stream_consumer *consumer) {
    journal_effect_words(ref->db, WORDS(SLICE("XREADGROUP"), SLICE("GROUP"), g->member.name, consumer->member.name,
                                        SLICE("STREAMS"), ref->key, SLICE("0")));
    effect_note_group(ref, g, consumer);
}

void effect_consumer_deleted(const stream_ref *ref, const stream_group *g, slice name) {
    journal_effect_words(ref->db, WORDS(SLICE("XGROUP"), SLICE("DELCONSUMER"), ref->key, g->member.name, name));
}

static note_writer notes_for(const stream_ref *ref) {
    return note_writer_for_effects(ref->db, &stream_notes.kind, &ref->key);
}

void effect_note_counters(const stream_ref *ref) {
    if (!journal_wants_effects()) return;
    note_writer w = notes_for(ref);
    stream_note_counters(&w.bytes, ref->stream);
    note_finish(&w);
}

void effect_note_group(const stream_ref *ref, const stream_group *g, const stream_consumer *consumer) {
    if (!journal_wants_effects()) return;
    note_writer w = notes_for(ref);
    if (consumer) {
        stream_note_consumer(&w.bytes, g, consumer);
    } else {
        stream_note_group(&w.bytes, g);
    }
    note_finish(&w);
}

void effect_note_token(const stream_ref *ref, const stream_token *token, bool with_limits) {
    if (!journal_wants_effects()) return;
    note_writer w = notes_for(ref);
    if (with_limits) stream_note_token_limits(&w.bytes, ref->stream);
    if (token) stream_note_token(&w.bytes, token);
    stream_note_token_totals(&w.bytes, ref->stream);
    note_finish(&w);
}

void effect_note_terms(const stream_ref *ref, const stream_group *g) {
    if (!journal_wants_effects()) return;
    note_writer w = notes_for(ref);
    stream_note_terms(&w.bytes, g);
    note_finish(&w);
}

void effect_note_rests(const stream_ref *ref, const stream_group *g, const stream_id *ids, size_t count) {
    if (!count || !journal_wants_effects()) return;
    note_writer w = notes_for(ref);
    for (size_t i = 0; i < count; i++) {
        stream_note_rest(&w.bytes, g, ids[i]);
        note_break(&w);
    }
    note_finish(&w);
}

typedef struct {
    gather_terms terms;
    buf ids; /* as RESP */
    size_t count;
    stream_id_printer printer;
} gathering;

/* They are empty between commands, and never hold more than EFFECT_MAX_IDS. */
static gathering gatherings[GATHER_KINDS];

static void send_claim(const stream_ref *ref, const gathering *run) {
    const gather_terms *terms = &run->terms;
    buf *out = begin(ref, SLICE("XCLAIM"), run->count + (terms->with_position ? 13 : 11));
    resp_add_bulk(out, ref->key);
    resp_add_bulk(out, terms->group->member.name);
    slice nobody = terms->waiting ? STREAM_WAITING_OWNER : STREAM_RELEASED_OWNER;
    add_number(out, terms->owner ? terms->owner->member.name : nobody, 0);
    buf_add_slice(out, buf_slice(&run->ids));
    add_number(out, SLICE("TIME"), terms->owner ? terms->time : 0);
    add_number(out, SLICE("RETRYCOUNT"), deliveries_exported(terms->deliveries));
    resp_add_bulk(out, SLICE("FORCE"));
    resp_add_bulk(out, SLICE("JUSTID"));
    if (!terms->with_position) return;
    resp_add_bulk(out, SLICE("LASTID"));
    add_id(out, NULL, terms->group->last_delivered);
}

static void send_removal(const stream_ref *ref, const gathering *run) {
    const stream_group *g = run->terms.group;
    buf *out = g ? begin(ref, SLICE("XACK"), run->count + 3) : begin(ref, SLICE("XDEL"), run->count + 2);
    resp_add_bulk(out, ref->key);
    if (g) resp_add_bulk(out, g->member.name);
    buf_add_slice(out, buf_slice(&run->ids));
}

static void send_gathered(const stream_ref *ref, gather_kind kind) {
    gathering *run = &gatherings[kind];
    if (!run->count) return;
    (kind == GATHER_PENDING ? send_claim : send_removal)(ref, run);
    run->count = run->ids.len = 0;
    journal_end_draft();
}

static bool same_terms(const gather_terms *a, const gather_terms *b) {
    return a->deliveries == b->deliveries && a->group == b->group && a->owner == b->owner && a->time == b->time &&
           a->with_position == b->with_position && a->waiting == b->waiting;
}

void effect_gather(const stream_ref *ref, gather_kind kind, const gather_terms *terms, stream_id id) {
    gathering *run = &gatherings[kind];
    if (run->count == EFFECT_MAX_IDS || !same_terms(&run->terms, terms)) {
        send_gathered(ref, kind);
        run->terms = *terms;
    }
    add_id(&run->ids, &run->printer, id);
    if (run->count++ == 0) journal_begin_draft();
}

void effect_flush_gathered(const stream_ref *ref) {
    for (gather_kind kind = 0; kind < GATHER_KINDS; kind++) send_gathered(ref, kind);
}
