/* There are two kinds of trim. KEEPREF and DELREF cut a run of entries off the front, and first charge the groups for
 * what they lose by it. ACKED takes only what no group needs: a run at the front, and then single entries from behind
 * those that it spares. Neither may cost more with a longer backlog, so both go by what needs.h remembers. */
#include "stream/trim.h"

#include "base/panic.h"
#include "stream/cursor.h"
#include "stream/needs.h"
#include "stream/pending.h"

static stream_id id_at_rank(const stream *s, uint64_t rank) {
    uint64_t block_rank;
    return stream_id_at_rank(s, rank, &block_rank);
}

/* `count` entries at the front, rounded down to a node's end. The first block answers most calls. */
static uint64_t in_whole_blocks(const stream *s, uint64_t count) {
    if (count == s->length) return count;
    const stream_block *first = block_of(s->blocks.first);
    if (count < first->live && block_nodes(first) == 1) return 0;
    if (count == first->live) return count;
    stream_id_at_rank(s, count, &count);
    return count;
}

/* The entries of the oldest nodes that can go while at least `most` bytes stay. */
static uint64_t count_over_bytes(const stream *s, uint64_t most) {
    uint64_t kept = most ? most : 1;
    const stream_block *b = block_of(s->blocks.first);
    if (s->block_bytes < kept + block_weight(b) / block_nodes(b)) return 0;
    /* Down from the root, passing every subtree that the spare bytes cover. Some byte stays, so each loop ends. */
    uint64_t spare = s->block_bytes - kept, count = 0;
    tree_refresh(&s->blocks, block_summarize);
    tree_page *part = s->blocks.root;
    while (part->height) {
        const tree_row *row = tree_node_of(part)->rows;
        for (; row->summary.bytes <= spare; row++) {
            spare -= row->summary.bytes;
            count += row->summary.count;
        }
        part = row->child;
    }
    b = block_of(part);
    uint32_t at = b->head;
    for (uint64_t nodes = spare * block_nodes(b) / block_weight(b); nodes;) {
        uint32_t end = block_node_end(b, at), live = block_live_between(b, at, end);
        count += live;
        nodes -= live > 0;
        at = end;
    }
    return count;
}

/* How many of the entries the request asks to remove, references aside, if `coming` more are appended first. */
ALWAYS_INLINE uint64_t count_asked(const stream *s, const trim_request *request, uint64_t coming) {
    uint64_t count;
    if (request->goal == TRIM_MAXLEN) {
        count = s->length + coming > request->most ? min_u64(s->length + coming - request->most, s->length) : 0;
    } else {
        count =
            request->goal == TRIM_MINID ? stream_count_below(s, request->min_id) : count_over_bytes(s, request->most);
    }
    if (request->limit) count = min_u64(count, request->limit);
    return request->approximate || request->goal == TRIM_MAXBYTES ? in_whole_blocks(s, count) : count;
}

/* The lowest pending or waiting ID from `from` on, or the highest possible ID. */
static stream_id first_held(stream_group *g, stream_id from) {
    pending_cursor at = pending_seek(g, from, NULL, PENDING_ANY_TIME);
    pending_entry entry;
    stream_id waiting = STREAM_ID_MAX;
    queue_first_waiting(g, from, &waiting);
    return pending_next(&at, &entry) ? stream_id_lower(entry.id, waiting) : waiting;
}

/* The entries above `after` and up to `through` that `g` holds. Only where payloads were deleted is each looked up. */
static uint64_t count_held(stream_group *g, stream_id after, stream_id through) {
    if (!g->pending_count || !stream_id_less(after, through)) return 0;
    enum { FEW = 8 };
    stream_id gone_through = g->stream->groups->gone_through;
    stream_cursor entries = stream_start(g->stream);
    stream_id_increment(&after);
    pending_cursor at = pending_seek(g, after, NULL, PENDING_ANY_TIME);
    uint64_t count = 0;
    for (pending_entry held; pending_next(&at, &held) && !stream_id_less(through, held.id);) {
        count += stream_has_id(&entries, held.id);
        /* From here on every pending ID has its payload, so two ranks count the rest. They cost a few lookups. */
        if (count >= FEW && stream_id_less(gone_through, held.id)) {
            return count + pending_count_through(g, through) - pending_count_through(g, held.id);
        }
    }
    return count;
}

/* From the first entry on, with the records of entries that were deleted earlier. */
static void drop_references(stream_group *g, stream_id through, const trim_observer *observer) {
    pending_cursor at = pending_seek(g, stream_first_id(g->stream), NULL, PENDING_ANY_TIME);
    for (pending_entry held; pending_next(&at, &held) && !stream_id_less(through, held.id);) {
        pending_remove(g, held.id);
        if (observer->unreferenced) observer->unreferenced(observer->context, g, held.id);
    }
}

typedef struct {
    const trim_request *request;
    uint64_t count;
    stream_id through; /* the `count` entries that are about to go, and no others, have at most this ID */
    const trim_observer *observer;
    trim_result *result;
} front_cut;

/* Returns how many waiting entries the cut takes. Pending ones keep their keys' turns beyond it. */
static uint64_t cut_queue(group_queue *q, const front_cut *cut) {
    stream_group *g = q->group;
    pending_cursor at = pending_seek(g, stream_first_id(g->stream), NULL, PENDING_ANY_TIME);
    for (pending_entry held;
         q->terms.order_field.len && pending_next(&at, &held) && !stream_id_less(cut->through, held.id);)
        queue_note_orphan(q, held.id);
    uint64_t count = 0;
    for (stream_id id = STREAM_ID_MIN; queue_next_waiting(g, &id) && !stream_id_less(cut->through, id); count++) {
        queue_cancel(q, id);
        if (cut->observer->unreferenced) cut->observer->unreferenced(cut->observer->context, g, id);
    }
    return count;
}

static bool has_lost(const stream_group *g) { return g->losses.lost_undelivered || g->losses.lost_pending; }

/* An entry of the cut is lost as pending if the group holds it, or else as undelivered if it lies past its position. */
static void charge_group(stream_group *g, const front_cut *cut) {
    stream_id before_first = stream_first_id(g->stream);
    stream_id_decrement(&before_first);
    uint64_t pending = count_held(g, before_first, cut->through), undelivered = 0;
    if (stream_id_less(g->last_delivered, cut->through)) {
        undelivered = cut->count - (g->stream->length - stream_count_above(g->stream, g->last_delivered));
        /* A group that was set back may hold entries that it has yet to read again. Each is lost only once. */
        bool has_read_some = stream_id_less(before_first, g->last_delivered);
        if (pending) undelivered -= has_read_some ? count_held(g, g->last_delivered, cut->through) : pending;
    }
    if (unlikely(g->queue)) undelivered += cut_queue(g->queue, cut);
    bool had_lost = has_lost(g);
    g->losses.lost_pending += pending;
    g->losses.lost_undelivered += undelivered;
    cut->result->lost_pending += pending;
    cut->result->lost_undelivered += undelivered;
    if (!had_lost && has_lost(g) && cut->observer->first_loss) cut->observer->first_loss(cut->observer->context, g);
    if (cut->request->references == TRIM_DELREF) drop_references(g, cut->through, cut->observer);
}

/* Files the group under the lowest ID whose trim will concern it next. One that will lose every entry from now on is
 * overtaken instead, but only after its first loss, which has to be announced. */
static void find_what_remains_needed(stream_group *g, stream_id cut_through) {
    bool holds_more = queue_waiting_count(g) || (g->pending_count && stream_id_less(cut_through, pending_last_id(g)));
    if (has_lost(g) && !holds_more && !stream_id_less(cut_through, g->last_delivered)) {
        g->overtaken = true;
        g->overtaken_at = g->stream->groups->trimmed;
        return;
    }
    stream_id from = g->last_delivered;
    if (holds_more && stream_id_increment(&cut_through)) from = stream_id_lower(from, first_held(g, cut_through));
    needs_reach_back(g, from);
}

/* The last entry to go. DELREF with MINID also covers the IDs of deleted entries between that and the first to stay. */
static stream_id end_of_cut(const stream *s, const trim_request *request, uint64_t count) {
    if (request->references != TRIM_DELREF || request->goal != TRIM_MINID) return id_at_rank(s, count - 1);
    stream_id kept = stream_id_lower(request->min_id, count < s->length ? id_at_rank(s, count) : STREAM_ID_MAX);
    stream_id_decrement(&kept);
    return stream_id_lower(kept, s->last_id);
}

/* Overtaken groups are charged all at once, by `trimmed`. Of the others, only those that need part of the cut are
 * visited. They all leave the heap first, since one may go back under the same ID. */
static NOINLINE void charge_groups(stream *s, front_cut *cut) {
    stream_groups *groups = s->groups;
    id_heap *by_need = &groups->by_need;
    groups->trimmed += cut->count;
    cut->result->lost_undelivered += (groups->members.count - by_need->count) * cut->count;
    cut->through = end_of_cut(s, cut->request, cut->count);

    stream_group *losing = NULL;
    while (by_need->count && !stream_id_less(cut->through, by_need->nodes[0]->key)) {
        stream_group *g = container_of(by_need->nodes[0], stream_group, needed_from);
        id_heap_remove(by_need, &g->needed_from);
        g->next_losing = losing;
        losing = g;
    }
    for (; losing; losing = losing->next_losing) {
        charge_group(losing, cut);
        find_what_remains_needed(losing, cut->through);
    }
}

/* The entries at the front, up to `through`, that no group holds. */
static uint64_t count_unheld_front(stream *s, stream_id through) {
    stream_id first = stream_first_id(s), held = STREAM_ID_MAX;
    for (size_t i = 0; i < stream_group_count(s); i++) {
        held = stream_id_lower(held, first_held(stream_group_unordered(s, i), first));
        if (stream_id_equal(held, first)) return 0;
    }
    return stream_id_less(through, held) ? s->length - stream_count_above(s, through) : stream_count_below(s, held);
}

static trim_request without_limit(const trim_request *request) {
    trim_request unlimited = *request;
    unlimited.limit = 0;
    return unlimited;
}

/* What TRIM_ACKED may remove: up to `count` entries, none above `through`. False if that is nothing. */
static bool plan_acked(stream *s, const trim_request *request, uint64_t coming, uint64_t *count, stream_id *through) {
    *through = stream_id_lower(needs_read_by_all(s), s->last_id);
    if (request->goal == TRIM_MINID) {
        stream_id below = request->min_id;
        if (!stream_id_decrement(&below)) return false;
        *through = stream_id_lower(*through, below);
    }
    if (!needs_may_have_unheld(s->groups, *through)) return false;

    /* The limit is on what is removed, not on how far the trim may look. */
    trim_request unlimited = without_limit(request);
    *count = count_asked(s, &unlimited, coming);
    if (*count && request->goal != TRIM_MAXLEN) *through = stream_id_lower(*through, id_at_rank(s, *count - 1));
    if (request->limit) *count = min_u64(*count, request->limit);
    return *count > 0;
}

static NOINLINE trim_result trim_acked(stream *s, const trim_request *request, const trim_observer *observer) {
    uint64_t count;
    stream_id through;
    if (!plan_acked(s, request, 0, &count, &through)) return (trim_result){0};
    /* The run at the front goes in O(log n), and one XTRIM repeats it. Each entry after that needs an XDEL. */
    trim_result result = {.from_front = min_u64(count, count_unheld_front(s, through))};
    stream_drop_front(s, result.from_front);
    result.removed = result.from_front;
    for (stream_id id; result.removed < count && needs_take_unheld(s, through, &id); result.removed++) {
        stream_delete(s, id);
        if (observer->deleted) observer->deleted(observer->context, id);
    }
    return result;
}

static bool spares_needed(const stream *s, const trim_request *request) {
    return request->references == TRIM_ACKED && stream_group_count(s);
}

trim_result stream_trim(stream *s, const trim_request *request, const trim_observer *observer) {
    static const trim_observer nobody;
    trim_result result = {0};
    if (!s->length) return result;
    if (!observer) observer = &nobody;
    if (spares_needed(s, request)) return trim_acked(s, request, observer);
    uint64_t count = count_asked(s, request, 0);
    if (!count) return result;
    result.removed = result.from_front = count;
    if (s->groups) {
        charge_groups(s, &(front_cut){request, count, STREAM_ID_MIN, observer, &result});
    }
    stream_drop_front(s, count);
    return result;
}

/* Whether an ACKED trim would find `count` entries. Those that it takes to find out are listed again for that trim. */
static bool has_unheld(stream *s, stream_id through, uint64_t count) {
    if (count_unheld_front(s, through) >= count) return true;
    id_queue taken = {0};
    for (stream_id id; taken.count < count && needs_take_unheld(s, through, &id);)
        id_queue_push(&taken, (id_queue_item){.id = id});
    bool enough = taken.count == count;
    for (size_t i = 0; i < taken.count; i++) id_queue_push(&s->groups->acknowledged, taken.items[i]);
    id_queue_free(&taken);
    return enough;
}

bool stream_would_fit(stream *s, stream_id id, const trim_request *request, uint64_t most) {
    require(most > 0);
    if (s->length < most) return true;
    if (!request) return false;
    uint64_t excess = s->length + 1 - most, count;
    /* The new entry is not in the stream yet, so whether the trim would take it too is worked out apart. */
    bool takes_new_entry = request->goal == TRIM_MINID ? stream_id_less(id, request->min_id)
                                                       : request->goal == TRIM_MAXLEN && request->most == 0;
    if (request->limit && request->limit <= s->length) takes_new_entry = false;
    if (spares_needed(s, request)) {
        if (takes_new_entry && !stream_is_needed(s, id) && --excess == 0) return true;
        stream_id through;
        if (!s->length || !plan_acked(s, request, 1, &count, &through) || count < excess) return false;
        if (!has_unheld(s, through, excess)) return false;
    } else {
        if (takes_new_entry) return true;
        if (!s->length || count_asked(s, request, 1) < excess) return false;
    }
    /* The answer may count on dropping the last block, so the new entry must not join it. */
    trim_request unlimited = without_limit(request);
    if (request->approximate && count_asked(s, &unlimited, 1) == s->length) s->tail_closed = true;
    return true;
}
