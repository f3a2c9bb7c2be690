/* The part of pending.h that finds entries by owner, age and count. */
#include "stream/cursor.h"
#include "stream/holdings.h"
#include "stream/id_queue.h"
#include "stream/pending.h"
#include "stream/queue.h"

/* The first leaf, from `from` on, that has an entry which is due: up to the first row on the right whose summary has
 * one, and down from there. */
static pending_leaf *due_leaf_from(stream_group *g, pending_leaf *from, int64_t due_by) {
    if (from->oldest.value <= due_by) return from;
    if (unlikely(g->queue && g->queue->rests.count)) { /* the summaries leave those out */
        while (from && from->oldest.value > due_by) from = leaf_of(tree_next(&from->page));
        return from;
    }
    if (g->leaves.root->marked) tree_refresh(&g->leaves, leaf_summarize);
    for (const tree_page *part = &from->page; part->parent; part = &part->parent->head) {
        const tree_row *row = part->parent->rows + tree_row_of(part) + 1,
                       *end = part->parent->rows + part->parent->count;
        while (row < end && row->summary.oldest > due_by) row++;
        if (row == end) continue;
        while (row->child->height) {
            for (row = tree_node_of(row->child)->rows; row->summary.oldest > due_by;) row++;
        }
        return leaf_of(row->child);
    }
    return NULL;
}

/* The first leaf, from `leaf` on, that passes both of the cursor's filters. */
static pending_leaf *wanted_leaf_from(const pending_cursor *c, pending_leaf *leaf) {
    while (leaf) {
        pending_leaf *owned = c->owner ? holdings_from(c->owner, leaf) : leaf;
        leaf = owned ? due_leaf_from(c->group, owned, c->due_by) : NULL;
        if (leaf == owned) break;
    }
    return leaf;
}

/* Puts the cursor at the next slot that it wants. */
bool pending_cursor_settle(pending_cursor *c) {
    stream_group *g = c->group;
    pending_leaf *leaf = c->leaf;
    if (!leaf || c->layout != g->layout) {
        c->leaf = NULL;
        pending_leaf *holder = leaf_of(tree_find(&g->leaves, c->id));
        leaf = wanted_leaf_from(c, holder);
        if (!leaf) return false;
        c->index = leaf == holder ? leaf_search(leaf, c->id) : 0;
        if (c->started && c->index < leaf->count && stream_id_equal(leaf_id_at(leaf, c->index), c->id)) c->index++;
        c->layout = g->layout;
    }
    for (; leaf; c->index = 0) {
        c->leaf = leaf;
        c->index = leaf_find(leaf, c->index, c->owner_number, c->due_by);
        if (c->index < leaf->count) return true;
        leaf = wanted_leaf_from(c, leaf_of(tree_next(&leaf->page)));
    }
    c->leaf = NULL;
    return false;
}

/* A best-first search: the queue holds nodes, leaves and slots, each under the earliest time that it covers. */
typedef struct {
    id_queue queue;
    int64_t due_by;
    bool need_payload;
    stream_id first_id; /* no lower ID is wanted */
    int64_t earliest;   /* of all that is wanted, due or not, as far as the search has seen */
} age_search;

enum { WHOLE_PART = LEAF_SLOTS };

static void offer(age_search *search, id_queue_item item) {
    if (item.time <= search->due_by) {
        id_queue_push(&search->queue, item);
    } else {
        search->earliest = min_i64(search->earliest, item.time);
    }
}

static void open_node(age_search *search, const tree_node *node) {
    for (const tree_row *row = node->rows, *end = row + node->count; row < end; row++) {
        if (row + 1 < end && !stream_id_less(search->first_id, row[1].base)) continue;
        int64_t time = search->need_payload ? row->summary.oldest_with_payload : row->summary.oldest;
        offer(search, (id_queue_item){time, row->base, row->child, WHOLE_PART});
    }
}

/* Offers the next wanted slot, from `index` on, of a run of rising times that had reached `time`. */
static void offer_run(age_search *search, pending_leaf *leaf, uint32_t index, int64_t time) {
    for (; index < leaf->count && leaf_time_at(leaf, index) >= time; index++) {
        leaf_slot slot = leaf_slot_at(leaf, index);
        time = slot.time;
        if (slot.resting || (search->need_payload && slot.payload_gone)) continue;
        offer(search, (id_queue_item){time, slot.id, &leaf->page, index});
        return;
    }
}

/* Times mostly rise with IDs, so only the first slot of each rising run is queued, and each brings in the next. */
static void open_leaf(age_search *search, pending_leaf *leaf) {
    int64_t before = 0;
    for (uint32_t first = leaf_search(leaf, search->first_id), index = first; index < leaf->count; index++) {
        int64_t time = leaf_time_at(leaf, index);
        if (index == first || time < before) offer_run(search, leaf, index, time);
        before = time;
    }
}

/* The lowest ID that has a payload or can still get one. */
static stream_id lowest_with_payload(const stream *s) {
    stream_id next = s->last_id;
    stream_id_increment(&next);
    return s->length ? stream_first_id(s) : next;
}

void pending_visit_by_age(stream_group *g, int64_t due_by, bool need_payload, pending_visitor *visit, void *context) {
    int64_t *bound = need_payload ? &g->oldest_with_payload_bound : &g->oldest_bound;
    if (*bound > due_by || !g->pending_count) return;
    tree_refresh(&g->leaves, leaf_summarize);
    stream_id first_id = need_payload ? lowest_with_payload(g->stream) : STREAM_ID_MIN;
    age_search search = {{0}, due_by, need_payload, first_id, INT64_MAX};
    stream_cursor entries = stream_start(g->stream);
    id_queue_push(&search.queue, (id_queue_item){.part = g->leaves.root, .index = WHOLE_PART});
    while (search.queue.count) {
        id_queue_item item = id_queue_pop(&search.queue);
        pending_leaf *leaf = leaf_of(item.part);
        if (item.part->height) {
            open_node(&search, tree_node_of(item.part));
            continue;
        }
        if (item.index == WHOLE_PART) {
            open_leaf(&search, leaf);
            continue;
        }
        offer_run(&search, leaf, item.index + 1, item.time);
        bool is_wanted = !need_payload || stream_has_id(&entries, item.id);
        /* An ID above the last one may yet get a payload, so it is not marked. */
        if (!is_wanted && !stream_id_less(g->stream->last_id, item.id)) {
            leaf_set_payload_gone(leaf, item.index, true);
            continue;
        }
        search.earliest = min_i64(search.earliest, item.time);
        pending_entry pending = pending_entry_of(g, leaf_slot_at(leaf, item.index));
        if (is_wanted && !visit(context, &pending)) break;
    }
    *bound = search.earliest;
    id_queue_free(&search.queue);
}

static bool take_time(void *time, const pending_entry *entry) {
    *(int64_t *)time = entry->time;
    return false;
}

int64_t pending_oldest_time(stream_group *g, bool need_payload) {
    int64_t time = INT64_MAX;
    if (need_payload) {
        pending_visit_by_age(g, INT64_MAX - 1, true, take_time, &time);
    } else if (g->pending_count) {
        time = g->oldest_bound = tree_refresh(&g->leaves, leaf_summarize).oldest;
    }
    return time;
}

int64_t pending_oldest_delivery(stream_group *g) {
    return g->pending_count ? tree_refresh(&g->leaves, leaf_summarize).oldest_owned : INT64_MAX;
}

bool pending_most_delivered(stream_group *g, pending_entry *entry) {
    if (!g->pending_count) return false;
    int64_t most = tree_refresh(&g->leaves, leaf_summarize).most_deliveries;
    tree_page *part = g->leaves.root;
    while (part->height) {
        const tree_row *row = tree_node_of(part)->rows;
        while (row->summary.most_deliveries != most) row++;
        part = row->child;
    }
    uint32_t index = 0;
    while (leaf_slot_at(leaf_of(part), index).deliveries != most) index++;
    *entry = pending_entry_of(g, leaf_slot_at(leaf_of(part), index));
    return true;
}
