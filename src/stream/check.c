#include "stream/check.h"

#include "base/mem.h"
#include "base/panic.h"
#include "stream/cursor.h"
#include "stream/holdings.h"
#include "stream/needs.h"
#include "stream/pending.h"

/* A summary is worked out on a copy, since summarizing a leaf brings its extremes up to date. */
static tree_summary leaf_summary(tree_page *part) {
    if (part->height) return leaf_summarize(part);
    pending_leaf copy = *leaf_of(part);
    return leaf_summarize(&copy.page);
}

static bool same_summary(tree_summary a, tree_summary b) {
    return a.count == b.count && a.oldest == b.oldest && a.oldest_with_payload == b.oldest_with_payload;
}

/* It recurses as deep as the tree is high. NOLINTNEXTLINE(misc-no-recursion) */
static void check_node(tree_node *node, tree_summarize *summarize) {
    require(node->count > 0 && node->count <= node->capacity);
    require(stream_id_equal(node->head.base, node->rows[0].base));
    for (const tree_row *row = node->rows; row < node->rows + node->count; row++) {
        tree_page *child = row->child;
        require(child->parent == node && child->height + 1 == node->head.height);
        require(stream_id_equal(row->base, child->base));
        require(row == node->rows || stream_id_less(row[-1].base, row->base));
        if (child->height) check_node(tree_node_of(child), summarize);
        if (child->marked) {
            require(node->head.marked);
            continue;
        }
        tree_summary truth = summarize(child);
        require(same_summary(row->summary, truth));
        require(summarize == block_summarize || (row->summary.oldest_owned == truth.oldest_owned &&
                                                 row->summary.most_deliveries == truth.most_deliveries));
    }
}

static void check_tree(const tree *t, tree_summarize *summarize) {
    if (!t->root) {
        require(!t->first && !t->last);
        return;
    }
    require(!t->root->parent && !t->first->height && !t->last->height);
    if (t->root->height) check_node(tree_node_of(t->root), summarize);
    require(!tree_previous(t->first) && !tree_next(t->last));
}

/* `*last` is the highest ID of the blocks before, and then of this one. */
static void check_block(const stream_block *b, stream_id *last) {
    require(b->head < b->count && b->widths.total == b->widths.offset + b->widths.ms + b->widths.seq);
    require(b->used + BLOCK_SLACK + (size_t)b->count * b->widths.total <= b->size);
    require(stream_id_less(*last, b->page.base) && !stream_id_less(block_id_at(b, 0), b->page.base));
    uint32_t live = 0;
    for (uint32_t index = b->head; index < b->count; index++) {
        require(stream_id_less(*last, block_id_at(b, index)));
        *last = block_id_at(b, index);
        stream_fields f;
        if (!block_fields_at(b, index, &f)) {
            require(index > b->head);
            continue;
        }
        live++;
        if (!f.count) { /* a miss */
            require(b->form & BLOCK_SEALED);
            continue;
        }
        size_t offset = block_offset_at(b, index);
        const uint8_t *start = b->form & BLOCK_SEALED ? block_sealed_bytes_at(b, offset) : b->data + offset;
        for (size_t i = 0; i < f.count; i++) {
            stream_fields_name(&f);
            stream_fields_value(&f);
        }
        require((size_t)(f.values - start) <= block_offset_at(b, index + 1) - offset);
    }
    uint32_t nodes = 0;
    for (uint32_t at = b->head; at < b->count; at = block_node_end(b, at))
        nodes += block_live_between(b, at, block_node_end(b, at)) > 0;
    require(live == b->live && nodes == block_nodes(b));
}

static void check_entries(const stream *s) {
    check_tree(&s->blocks, block_summarize);
    stream_id last = STREAM_ID_MIN;
    uint64_t length = 0, bytes = 0, blocks = 0;
    bool has_sought_block = !s->sought_block;
    for (const tree_page *page = s->blocks.first; page; page = tree_next(page)) {
        const stream_block *b = block_of(page);
        check_block(b, &last);
        length += b->live;
        bytes += block_weight(b);
        blocks += block_nodes(b);
        has_sought_block |= b == s->sought_block;
    }
    require(length == s->length && bytes == s->block_bytes && blocks == s->block_count && has_sought_block);
    require(!stream_id_less(s->last_id, last) && s->entries_added >= s->length);
}

static void check_roster(const roster *r) {
    uint32_t count = 0;
    bool has_recent = !r->recent;
    for (uint32_t number = 0; number < r->capacity; number++) {
        const roster_member *member = r->by_number[number];
        if (!member) continue;
        require(number > 0 && member->number == number);
        require(!r->index || table_find(r->index, member->name) == member);
        has_recent |= member == r->recent;
        count++;
    }
    require(count == r->count && has_recent && (!r->index || table_count(r->index) == count));
    for (uint32_t i = 1; r->by_name && i < count; i++)
        require(slice_compare(r->by_name[i - 1]->name, r->by_name[i]->name) < 0);
}

/* What a walk over a group's leaves has found, by consumer number; the released count as number 0. */
typedef struct {
    uint64_t entries, leaves;
    const pending_leaf *last_leaf;
} owner_tally;

static void check_pending_entry(const stream_group *g, leaf_slot slot, stream_cursor *entries) {
    const stream *s = g->stream;
    require(slot.deliveries >= 0 && (slot.resting || slot.time >= g->oldest_bound));
    require(slot.resting == (queue_rest_end(g, slot.id) != 0));
    if (slot.owner == LEAF_NO_OWNER) {
        require(slot.time < 0 && pending_release_rank_of(slot.time) < g->next_release_rank);
    } else {
        require(slot.time >= 0 && slot.owner < g->consumers.capacity && g->consumers.by_number[slot.owner]);
    }
    if (stream_has_id(entries, slot.id)) {
        require(!slot.payload_gone && (slot.resting || slot.time >= g->oldest_with_payload_bound));
        require(!g->overtaken && !stream_id_less(slot.id, g->needed_from.key));
    } else if (s->length && !stream_id_less(slot.id, stream_first_id(s))) {
        require(!stream_id_less(s->groups->gone_through, slot.id));
    }
}

static void check_leaf_counts(const stream_group *g, const pending_leaf *leaf) {
    pending_leaf truth = *leaf;
    leaf_settle(&truth);
    require(leaf->released_count == truth.released_count && leaf->gone_count == truth.gone_count);
    require(leaf->resting_count == truth.resting_count);
    require(leaf->oldest.value <= truth.oldest.value && leaf->most_deliveries.value >= truth.most_deliveries.value);
    if (leaf_is_stale(leaf)) {
        require(leaf == g->stale);
        return;
    }
    require(leaf->oldest.value == truth.oldest.value && leaf->oldest.ties == truth.oldest.ties);
    require(leaf->most_deliveries.value == truth.most_deliveries.value &&
            leaf->most_deliveries.ties == truth.most_deliveries.ties);
}

/* `*last` as for check_block. */
static void check_leaf(const stream_group *g, const pending_leaf *leaf, stream_id *last, owner_tally *tallies) {
    require(leaf->count > 0 && leaf->head + leaf->count <= leaf->capacity && leaf->capacity <= LEAF_SLOTS);
    require(stream_id_less(*last, leaf->page.base) && !stream_id_less(leaf_id_at(leaf, 0), leaf->page.base));
    check_leaf_counts(g, leaf);
    stream_cursor entries = stream_start(g->stream);
    uint32_t owners = 0;
    for (uint32_t index = 0; index < leaf->count; index++) {
        leaf_slot slot = leaf_slot_at(leaf, index);
        require(stream_id_less(*last, slot.id));
        *last = slot.id;
        check_pending_entry(g, slot, &entries);
        owner_tally *tally = &tallies[slot.owner];
        tally->entries++;
        if (slot.owner == LEAF_NO_OWNER || tally->last_leaf == leaf) continue;
        const stream_consumer *owner = pending_entry_of(g, slot).owner;
        require(tally->leaves < owner->leaf_count && owner->leaves[owner->leaves_head + tally->leaves] == leaf);
        tally->leaves++;
        tally->last_leaf = leaf;
        owners++;
    }
    require(owners == leaf->owner_count);
}

static void check_group(const stream_group *g) {
    check_roster(&g->consumers);
    check_tree(&g->leaves, leaf_summary);
    owner_tally *tallies = mem_zalloc((g->consumers.capacity + (size_t)1) * sizeof *tallies);
    stream_id last = STREAM_ID_MIN;
    bool has_recent = !g->recent, has_stale = !g->stale;
    for (const tree_page *page = g->leaves.first; page; page = tree_next(page)) {
        check_leaf(g, leaf_of(page), &last, tallies);
        has_recent |= leaf_of(page) == g->recent;
        has_stale |= leaf_of(page) == g->stale;
    }
    uint64_t pending = tallies[LEAF_NO_OWNER].entries;
    require(has_recent && has_stale && pending == g->released_count);
    for (uint32_t number = 1; number < g->consumers.capacity; number++) {
        const stream_consumer *consumer = (const stream_consumer *)g->consumers.by_number[number];
        if (!consumer) continue;
        require(!stream_name_is_reserved(consumer->member.name));
        require(consumer->pending_count == tallies[number].entries && consumer->leaf_count == tallies[number].leaves);
        pending += consumer->pending_count;
    }
    require(pending == g->pending_count);
    mem_free(tallies);
}

static void check_heap(const id_heap *h) {
    for (uint32_t i = 0; i < h->count; i++) {
        require(h->nodes[i]->place == i + 1);
        require(i == 0 || !stream_id_less(h->nodes[i]->key, h->nodes[(i - 1) / 2]->key));
    }
}

static void check_groups(const stream *s) {
    const stream_groups *groups = s->groups;
    check_roster(&groups->members);
    check_heap(&groups->by_position);
    check_heap(&groups->by_need);
    require(groups->members.count > 0 && groups->by_position.count == groups->members.count);
    uint32_t needing = 0;
    for (size_t i = 0; i < stream_group_count(s); i++) {
        const stream_group *g = stream_group_unordered(s, i);
        require(g->stream == s && groups->members.by_number[g->member.number] == &g->member);
        require(!stream_id_less(g->last_delivered, g->position.key) && g->entries_read >= STREAM_UNKNOWN);
        require(g->overtaken == !g->needed_from.place);
        if (g->overtaken) {
            require(!s->length || stream_id_less(g->last_delivered, stream_first_id(s)));
        } else {
            require(!stream_id_less(g->last_delivered, g->needed_from.key));
            needing++;
        }
        check_group(g);
        if (g->queue) queue_check(g->queue);
    }
    require(needing == groups->by_need.count);
}

void stream_check(const stream *s) {
    check_entries(s);
    if (s->groups) check_groups(s);
}
