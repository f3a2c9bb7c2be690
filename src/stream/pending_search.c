/* The part of pending.h that finds entries by owner, age and count. */
#include "stream/cursor.h"
#include "stream/holdings.h"
#include "stream/pending.h"
#include "stream/queue.h"

/* The first chunk, from `from` on, that has an entry which is due. */
static pending_chunk *due_chunk_from(stream_group *g, pending_chunk *from, int64_t due_by) {
    if (from->oldest.value <= due_by) return from;
    if (g->chunks.root->marked) tree_refresh(&g->chunks, chunk_summarize);
    for (const tree_page *part = &from->page; part->parent; part = &part->parent->head) {
        const tree_row *row = part->parent->rows + tree_row_of(part) + 1,
                       *end = part->parent->rows + part->parent->count;
        while (row < end && row->summary.oldest > due_by) row++;
        if (row == end) continue;
        while (row->child->height) {
            for (row = tree_node_of(row->child)->rows; row->summary.oldest > due_by;) row++;
        }
        return chunk_of(row->child);
    }
    return NULL;
}

/* The first chunk, from `chunk` on, that passes both of the cursor's filters. */
static pending_chunk *wanted_chunk_from(const pending_cursor *c, pending_chunk *chunk) {
    while (chunk) {
        pending_chunk *owned = c->owner ? holdings_from(c->owner, chunk) : chunk;
        chunk = owned ? due_chunk_from(c->group, owned, c->due_by) : NULL;
        if (chunk == owned) break;
    }
    return chunk;
}

/* Puts the cursor at the next slot that it wants. */
bool pending_cursor_settle(pending_cursor *c) {
    stream_group *g = c->group;
    pending_chunk *chunk = c->chunk;
    if (!chunk || c->layout != g->layout) {
        c->chunk = NULL;
        pending_chunk *holder = chunk_of(tree_find(&g->chunks, c->id));
        chunk = wanted_chunk_from(c, holder);
        if (!chunk) return false;
        c->index = chunk == holder ? chunk_search(chunk, c->id) : 0;
        if (c->started && c->index < chunk->count && stream_id_equal(chunk_id_at(chunk, c->index), c->id)) c->index++;
        c->layout = g->layout;
    }
    for (; chunk; c->index = 0) {
        c->chunk = chunk;
        c->index = chunk_find(chunk, c->index, c->owner_number, c->due_by);
        if (c->index < chunk->count) return true;
        chunk = wanted_chunk_from(c, chunk_of(tree_next(&chunk->page)));
    }
    c->chunk = NULL;
    return false;
}

/* A best-first search: the queue holds nodes, chunks and slots, each under the earliest time that it covers. */
typedef struct {
    id_queue queue;
    int64_t due_by;
    bool need_payload;
    stream_id first_id; /* no lower ID is wanted */
    int64_t earliest;   /* of all that is wanted, due or not, as far as the search has seen */
} age_search;

enum { WHOLE_PART = CHUNK_SLOTS };

static void offer(age_search *search, queue_item item) {
    if (item.time <= search->due_by) {
        queue_push(&search->queue, item);
    } else {
        search->earliest = min_i64(search->earliest, item.time);
    }
}

static void open_node(age_search *search, const tree_node *node) {
    for (const tree_row *row = node->rows, *end = row + node->count; row < end; row++) {
        if (row + 1 < end && !stream_id_less(search->first_id, row[1].base)) continue;
        int64_t time = search->need_payload ? row->summary.oldest_with_payload : row->summary.oldest;
        offer(search, (queue_item){time, row->base, row->child, WHOLE_PART});
    }
}

/* Offers the next wanted slot, from `index` on, of a run of rising times that had reached `time`. */
static void offer_run(age_search *search, pending_chunk *chunk, uint32_t index, int64_t time) {
    for (; index < chunk->count && chunk_time_at(chunk, index) >= time; index++) {
        chunk_slot slot = chunk_slot_at(chunk, index);
        time = slot.time;
        if (search->need_payload && slot.payload_gone) continue;
        offer(search, (queue_item){time, slot.id, &chunk->page, index});
        return;
    }
}

/* Times mostly rise with IDs, so only the first slot of each rising run is queued, and each brings in the next. */
static void open_chunk(age_search *search, pending_chunk *chunk) {
    int64_t before = 0;
    for (uint32_t first = chunk_search(chunk, search->first_id), index = first; index < chunk->count; index++) {
        int64_t time = chunk_time_at(chunk, index);
        if (index == first || time < before) offer_run(search, chunk, index, time);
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
    tree_refresh(&g->chunks, chunk_summarize);
    stream_id first_id = need_payload ? lowest_with_payload(g->stream) : STREAM_ID_MIN;
    age_search search = {{0}, due_by, need_payload, first_id, INT64_MAX};
    stream_cursor entries = stream_start(g->stream);
    queue_push(&search.queue, (queue_item){.part = g->chunks.root, .index = WHOLE_PART});
    while (search.queue.count) {
        queue_item item = queue_pop(&search.queue);
        pending_chunk *chunk = chunk_of(item.part);
        if (item.part->height) {
            open_node(&search, tree_node_of(item.part));
            continue;
        }
        if (item.index == WHOLE_PART) {
            open_chunk(&search, chunk);
            continue;
        }
        offer_run(&search, chunk, item.index + 1, item.time);
        stream_entry entry;
        bool is_wanted = !need_payload || stream_lookup(&entries, item.id, &entry);
        if (!is_wanted && !stream_id_less(g->stream->last_id, item.id)) {
            chunk_set_payload_gone(chunk, item.index, true);
            continue;
        }
        search.earliest = min_i64(search.earliest, item.time);
        pending_entry pending = pending_entry_of(g, chunk_slot_at(chunk, item.index));
        if (is_wanted && !visit(context, &pending)) break;
    }
    *bound = search.earliest;
    queue_free(&search.queue);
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
        time = g->oldest_bound = tree_refresh(&g->chunks, chunk_summarize).oldest;
    }
    return time;
}

int64_t pending_oldest_delivery(stream_group *g) {
    return g->pending_count ? tree_refresh(&g->chunks, chunk_summarize).oldest_owned : INT64_MAX;
}

bool pending_most_delivered(stream_group *g, pending_entry *entry) {
    if (!g->pending_count) return false;
    int64_t most = tree_refresh(&g->chunks, chunk_summarize).most_deliveries;
    tree_page *part = g->chunks.root;
    while (part->height) {
        const tree_row *row = tree_node_of(part)->rows;
        while (row->summary.most_deliveries != most) row++;
        part = row->child;
    }
    uint32_t index = 0;
    while (chunk_slot_at(chunk_of(part), index).deliveries != most) index++;
    *entry = pending_entry_of(g, chunk_slot_at(chunk_of(part), index));
    return true;
}
