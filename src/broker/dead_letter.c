#include "broker/dead_letter.h"

#include "base/arena.h"
#include "base/log.h"
#include "base/slot.h"
#include "broker/effect.h"
#include "broker/letter.h"
#include "exec/housekeeping.h"
#include "exec/router.h"
#include "stream/fetch.h"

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

/* In a cluster, a key without a tag becomes the tag, so that both are in one slot. */
static slice name_of_box(slice key, slice suffix) {
    bool needs_tag = settings.cluster_enabled && slot_tag_of(key).len == key.len;
    char *name = arena_alloc(key.len + suffix.len + 2), *end = name;
    if (needs_tag) *end++ = '{';
    end = copy_bytes(end, key.ptr, key.len);
    if (needs_tag) *end++ = '}';
    return (slice){name, (size_t)(copy_bytes(end, suffix.ptr, suffix.len) - name)};
}

/* Finds the dead-letter stream, which may not exist yet. Its key is scratch. */
static bool open_box(const stream_ref *ref, const stream_rule *rule, stream_ref *box) {
    if (!rule->max_deliveries) return false;
    *box = (stream_ref){ref->db, name_of_box(ref->key, rule->dead_suffix), NULL, ref->now, true};
    if (settings.cluster_enabled && slot_of(box->key) != slot_of(ref->key)) {
        return cannot_append(box, "it is in another slot than its stream, whose name needs a hash tag");
    }
    if (!router_may_write(box->db, box->key)) return cannot_append(box, "its slot is on the move");
    /* Keys that can be evicted make room after the command. */
    bool never_evicts = settings.maxmemory_policy == EVICT_NEVER;
    if (never_evicts ? housekeeping_memory_is_full() : housekeeping_is_out_of_room())
        return cannot_append(box, "memory is over maxmemory");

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

static bool write_letter(const stream_ref *ref, stream_group *g, const pending_entry *p, dead_reason reason) {
    static const char *const reasons[] = {
        [DEAD_EXHAUSTED] = "max-deliveries", [DEAD_FATAL] = "fatal", [DEAD_MISSING] = "missing"};
    stream_ref box;
    if (!open_box(ref, stream_group_rule_for(ref, g), &box) || !fetch_need_entry(ref->stream, p->id)) return false;

    char id[STREAM_ID_SIZE], deliveries[NUM_INT_SIZE];
    slice id_text = {id, (size_t)(stream_id_format(id, p->id) - id)};
    slice deliveries_text = {deliveries, (size_t)(num_format_i64(deliveries, p->deliveries) - deliveries)};
    slice values[COVER_FIELDS] = {ref->key,        g->member.name,           id_text, pending_owner_name(p),
                                  deliveries_text, slice_of(reasons[reason])};
    word_span letter = letter_compose(values, ref->stream, p->id);
    return append_letter(&box, letter.items, letter.count);
}

bool dead_letter(const stream_ref *ref, stream_group *g, const pending_entry *p, dead_reason reason) {
    size_t scratch = arena_used;
    bool written = write_letter(ref, g, p, reason);
    arena_rewind(scratch);
    if (!written) return false;
    if (pending_remove(g, p->id)) effect_acked(ref, g, p->id);
    stream_group_count_dead_letter(g);
    stream_stats.dead_lettered++;
    effect_note_group(ref, g, NULL);
    stream_changed(ref, g, 0, NULL, 1);
    return true;
}
