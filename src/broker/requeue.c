#include "broker/requeue.h"

#include "broker/deleting.h"
#include "broker/letter.h"
#include "broker/retry.h"
#include "broker/terms.h"
#include "exec/router.h"
#include "stream/fetch.h"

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

typedef struct {
    stream_ref ref;
    stream_group *group;
    stream_id id;
    word_span fields; /* scratch */
} letter_origin;

/* False if the letter has nowhere to go. */
static bool find_origin(const stream_ref *box, const requeue_request *request, stream_id letter_id, letter_origin *to) {
    stream_cursor at = stream_seek(box->stream, letter_id);
    stream_entry letter;
    slice cover[COVER_FIELDS];
    if (!stream_lookup(&at, letter_id, &letter) || !letter_open(&letter, cover, &to->fields)) return false;
    slice key = cover[COVER_STREAM];
    if (!stream_id_parse(cover[COVER_ID], 0, &to->id) || slice_equal(key, box->key) ||
        !request->may_change(request->context, key))
        return false;
    const object *o = router_may_write(box->db, key) ? db_write(box->db, key) : NULL;
    if (!o || o->type != TYPE_STREAM) return false;
    to->ref = stream_ref_of(box->db, o);
    to->group = stream_ref_group(&to->ref, cover[COVER_GROUP]);
    return to->group != NULL;
}

static bool send_back(const stream_ref *box, const requeue_request *request, stream_id letter_id) {
    letter_origin to;
    if (!find_origin(box, request, letter_id, &to)) return false;
    return stream_contains(to.ref.stream, to.id) ? revive(&to.ref, to.group, to.id)
                                                 : add_anew(&to.ref, to.group, to.fields);
}

/* A queue reads the time and the key of an entry that it takes back. */
static void need_original(const letter_origin *to) {
    job_terms terms = terms_of_rules(stream_rule_for(&to->ref), stream_group_rule_for(&to->ref, to->group));
    if (terms.due_field.len || terms.order_field.len) fetch_need_entry(to->ref.stream, to->id);
}

void requeue_need_payloads(const stream_ref *box, const requeue_request *request) {
    stream_cursor at = stream_seek(box->stream, request->start);
    stream_id id;
    for (size_t left = request->most; left && stream_step(&at, &id) && !stream_id_less(request->end, id); left--) {
        size_t scratch = arena_used;
        letter_origin to;
        if (fetch_need_entry(box->stream, id) && find_origin(box, request, id, &to)) need_original(&to);
        arena_rewind(scratch);
    }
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
