#include "broker/requeue.h"

#include "broker/deleting.h"
#include "broker/letter.h"
#include "broker/retry.h"
#include "broker/terms.h"
#include "exec/router.h"

static bool revive(const stream_ref *ref, stream_group *g, stream_id id) {
    pending_entry pending;
    if (pending_find(g, id, &pending) || queue_is_waiting(g, id)) return false;
    if (stream_id_less(g->last_delivered, id)) return true; /* the group was set back, and will come to it */
    if (ref->heeds_rules) terms_follow_rules(ref, g);
    queue_hold(queue_obtain(g, ref->now), id);
    effect_waiting(ref, g, id);
    effect_flush(ref);
    stream_changed(ref, g, SIGNAL_WAKE, NULL, 1);
    return true;
}

/* Any other group would get the entry a second time. */
static bool add_anew(const stream_ref *ref, const stream_group *g, word_span original) {
    stream *s = ref->stream;
    stream_id id;
    uint64_t most = (uint64_t)stream_rule_for(ref)->refuse_above;
    if (!original.count || stream_group_count(s) > 1 || (most && s->length >= most)) return false;
    if (!stream_next_id(s, ref->now, &id) || !stream_id_less(g->last_delivered, id)) return false;
    stream_append(s, id, original.items, original.count / 2, stream_configured_blocks());
    effect_added(ref, id, NULL, original.items, original.count, SLICE(""));
    stream_changed(ref, NULL, SIGNAL_WATCH | SIGNAL_WAKE, "xadd", 1);
    return true;
}

static bool send_back(const stream_ref *box, const requeue_request *request, stream_id letter_id) {
    stream_cursor at = stream_seek(box->stream, letter_id);
    stream_entry letter;
    slice cover[COVER_FIELDS];
    word_span original;
    stream_id id;
    if (!stream_lookup(&at, letter_id, &letter) || !letter_open(&letter, cover, &original)) return false;
    slice key = cover[COVER_STREAM];
    if (!stream_id_parse(cover[COVER_ID], 0, &id) || slice_equal(key, box->key) ||
        !request->may_change(request->context, key))
        return false;
    const object *o = router_may_write(box->db, key) ? db_write(box->db, key) : NULL;
    if (!o || o->type != TYPE_STREAM) return false;
    const stream_ref ref = stream_ref_of(box->db, o);
    stream_group *g = stream_ref_group(&ref, cover[COVER_GROUP]);
    return g && (stream_contains(ref.stream, id) ? revive(&ref, g, id) : add_anew(&ref, g, original));
}

size_t requeue_letters(const stream_ref *box, const requeue_request *request) {
    id_scratch sent = {0};
    stream_cursor at = stream_seek(box->stream, request->start);
    stream_id id;
    for (size_t left = request->most; left && stream_step(&at, &id) && !stream_id_less(request->end, id); left--) {
        size_t scratch = arena_used;
        bool went = send_back(box, request, id);
        arena_rewind(scratch);
        if (went) arena_push(&sent, id);
    }
    for (size_t i = 0; i < sent.count; i++) delete_entry(box, sent.items[i]);
    effect_flush(box);
    if (sent.count) stream_changed(box, NULL, SIGNAL_WATCH, "xdel", sent.count);
    return sent.count;
}
