#include "cmd/streams/stream_dead_letter.h"

#include "base/log.h"
#include "base/mem.h"
#include "cmd/streams/stream_effect.h"

/* The most words that 5.0 takes in a command, less XADD's own three. */
enum { LOG_EVERY_MS = 60000, LETTER_MAX_WORDS = 1024 * 1024 - 3 };

static bool cannot_append(const stream_ref *box, const char *cause) {
    static int64_t logged_at;
    if (box->now - logged_at >= LOG_EVERY_MS || box->now < logged_at) {
        logged_at = box->now;
        log_warning("Cannot dead-letter to '%.*s': %s. Entries are delivered past max-deliveries meanwhile.",
                    SLICE_ARGS(box->key), cause);
    }
    return false;
}

/* Finds the dead-letter stream, which may not exist yet. Its key lasts until the next call. */
static bool open_box(const stream_ref *ref, const stream_rule *rule, stream_ref *box) {
    static buf key;
    if (!rule->max_deliveries) return false;
    scratch_clear(&key);
    buf_add_slice(&key, ref->key);
    buf_add_slice(&key, rule->dead_suffix);
    *box = (stream_ref){ref->db, buf_slice(&key), NULL, ref->now, true};

    const object *o = db_write(box->db, box->key);
    if (!o) return true;
    if (o->type != TYPE_STREAM) return cannot_append(box, "the key holds another type");
    box->stream = object_value(o);
    uint64_t most = (uint64_t)stream_rule_for(box)->refuse_above;
    if (most && box->stream->length >= most) return cannot_append(box, "the stream is at its refuse-above limit");
    return !stream_id_equal(box->stream->last_id, STREAM_ID_MAX) || cannot_append(box, "the stream has no ID left");
}

bool dead_letter_is_open(const stream_ref *ref, const stream_rule *rule) {
    stream_ref box;
    return open_box(ref, rule, &box);
}

static bool append_letter(stream_ref *box, const slice *words, size_t count) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes += words[i].len;
    if (bytes > STREAM_ENTRY_MAX_BYTES || count > LETTER_MAX_WORDS) return cannot_append(box, "the entry is too large");

    stream_id id;
    if (!box->stream) stream_create(box);
    stream_next_id(box->stream, box->now, &id);
    stream_append(box->stream, id, words, count / 2, stream_configured_blocks());
    effect_added(box, id, NULL, words, count, SLICE(""));
    stream_changed(box, NULL, SIGNAL_WATCH | SIGNAL_WAKE, "xadd", 1);
    return true;
}

/* Appends `cover` and then the entry's own fields, if it still has any. */
static bool post(stream_ref *box, const slice *cover, size_t cover_count, const stream *source, stream_id id) {
    stream_cursor at = stream_start(source);
    stream_entry entry;
    size_t own = stream_lookup(&at, id, &entry) ? 2 * entry.fields.count : 0;
    slice *words = mem_alloc((cover_count + own) * sizeof(slice) + own * NUM_INT_SIZE);
    char *digits = (char *)(words + cover_count + own);
    memcpy(words, cover, cover_count * sizeof(slice));
    for (size_t i = 0; i < own; i++) {
        stream_item item = i % 2 ? stream_fields_value(&entry.fields) : stream_fields_name(&entry.fields);
        words[cover_count + i] = stream_item_text(item, digits + i * NUM_INT_SIZE);
    }
    bool posted = append_letter(box, words, cover_count + own);
    mem_free(words);
    return posted;
}

bool dead_letter(const stream_ref *ref, stream_group *g, const pending_entry *p, dead_reason reason) {
    static const char *const reasons[] = {
        [DEAD_EXHAUSTED] = "max-deliveries", [DEAD_FATAL] = "fatal", [DEAD_MISSING] = "missing"};
    stream_ref box;
    if (!open_box(ref, stream_group_rule_for(ref, g), &box)) return false;

    char id[STREAM_ID_SIZE], deliveries[NUM_INT_SIZE];
    slice id_text = {id, (size_t)(stream_id_format(id, p->id) - id)};
    slice deliveries_text = {deliveries, (size_t)(num_format_i64(deliveries, p->deliveries) - deliveries)};
    slice cover[] = {SLICE("_stream"),     ref->key,        SLICE("_group"),    g->member.name,
                     SLICE("_id"),         id_text,         SLICE("_consumer"), pending_owner_name(p),
                     SLICE("_deliveries"), deliveries_text, SLICE("_reason"),   slice_of(reasons[reason])};
    if (!post(&box, cover, countof(cover), ref->stream, p->id)) return false;

    if (pending_remove(g, p->id)) effect_acked(ref, g, p->id);
    stream_group_count_dead_letter(g);
    stream_stats.dead_lettered++;
    effect_note_group(ref, g, NULL);
    stream_changed(ref, g, 0, NULL, 1);
    return true;
}
