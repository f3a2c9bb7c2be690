/* The part of stream.h that adds, removes and counts entries. */
#include "base/panic.h"
#include "stream/cursor.h"
#include "stream/needs.h"
#include "stream/storage.h"

/* Beyond this a block gains nothing, and growing it would stall. */
enum { BLOCK_MAX_BYTES = 1 << 20, EXACT_GROWTH_ENTRIES = 4 };

static void link_block(stream *s, stream_block *b) {
    if (s->blocks.last) storage_note_growth(s);
    s->block_count += block_nodes(b);
    s->block_bytes += block_weight(b);
    s->tail_closed = b->form & BLOCK_JOINED;
    s->has_joined |= s->tail_closed;
    if (tree_insert_after(&s->blocks, s->blocks.last, &b->page)) tree_refresh(&s->blocks, block_summarize);
}

static void block_moved(stream *s, stream_block *b, size_t old_memory) {
    s->block_bytes += block_memory(b) - old_memory;
    s->sought_block = NULL;
    tree_page_moved(&s->blocks, &b->page);
    tree_mark(&b->page);
}

/* `needed` is the memory that the last block would need for the entry, or 0 if it must not take it. */
static NOINLINE stream_block *make_room(stream *s, stream_id id, const slice *words, size_t pairs, size_t needed,
                                        stream_block_limits limits) {
    stream_block *b = block_of(s->blocks.last);
    size_t memory = b ? block_memory(b) : 0;
    size_t limit = limits.bytes && limits.bytes < BLOCK_MAX_BYTES ? (size_t)limits.bytes : BLOCK_MAX_BYTES;
    if (needed && needed <= limit) {
        /* Most small streams stay small, so their first entries get no spare room. */
        size_t roomy = b->count < EXACT_GROWTH_ENTRIES ? needed : min_size(needed + needed / 2, limit);
        b = block_resize(b, needed <= memory ? memory : roomy, id);
        block_moved(s, b, memory);
        return b;
    }
    if (b && b->form & BLOCK_JOINED) {
        memory = 0;
    } else if (b) {
        bool is_sparse = block_is_sparse(b) && &b->page != s->blocks.first;
        b = is_sparse ? block_compact(b) : block_shrink(b);
        if (is_sparse || block_memory(b) != memory) block_moved(s, b, memory);
        memory = block_memory(b);
    }
    /* The next block will probably fill as the last one did. */
    b = block_new(id, words, pairs, min_size(memory, limit));
    link_block(s, b);
    return b;
}

void stream_append(stream *s, stream_id id, const slice *words, size_t pairs, stream_block_limits limits) {
    require(stream_id_less(s->last_id, id));
    stream_block *b = block_of(s->blocks.last);
    bool is_open = b && !s->tail_closed && b->live <= limits.entries - 1; /* no limit, 0, wraps round */
    size_t needed = is_open ? block_append(b, id, words, pairs) : 0;
    if (unlikely(needed || !is_open)) {
        b = make_room(s, id, words, pairs, needed, limits);
        block_append(b, id, words, pairs);
    }
    tree_mark(&b->page);
    s->length++;
    s->entries_added += s->entries_added < INT64_MAX;
    s->last_id = id;
}

void stream_append_block(stream *s, stream_block *b) {
    require(stream_id_less(s->last_id, b->page.base));
    link_block(s, b);
    s->length += b->live;
    s->entries_added += b->live;
    s->last_id = block_id_at(b, b->count - 1);
}

static void drop_part(stream *s, tree_page *part, tree_summary summary) {
    s->length -= summary.count;
    s->block_bytes -= summary.bytes;
    s->block_count -= (uint32_t)summary.pages;
    s->sought_block = NULL;
    tree_remove(&s->blocks, part);
    tree_discard(part, block_free);
    if (s->has_joined && s->blocks.last && block_of(s->blocks.last)->form & BLOCK_JOINED) s->tail_closed = true;
}

/* A joined block's nodes and weight fall with its entries. */
static void discount(stream *s, const stream_block *b) {
    s->block_bytes -= block_weight(b);
    s->block_count -= block_nodes(b);
}

static void recount(stream *s, stream_block *b) {
    s->block_bytes += block_weight(b);
    s->block_count += block_nodes(b);
    tree_mark(&b->page);
}

void stream_replace_blocks(stream *s, stream_block *const *old, size_t count, stream_block *b) {
    for (size_t i = count; i-- > 0;) {
        discount(s, old[i]);
        if (i) tree_remove(&s->blocks, &old[i]->page);
        if (!i) b->page = old[0]->page;
        block_free(&old[i]->page);
    }
    s->sought_block = NULL;
    s->has_joined = true;
    tree_page_moved(&s->blocks, &b->page);
    recount(s, b);
}

/* The first block is usually about to go, and the last one is compacted when it closes. */
static void compact_if_sparse(stream *s, stream_block *b) {
    if (!block_is_sparse(b) || &b->page == s->blocks.first || &b->page == s->blocks.last) return;
    if (b->form & BLOCK_SEALED) {
        storage_look_again(s, b->page.base);
    } else if (b->form & BLOCK_JOINED) {
        stream_replace_blocks(s, &b, 1, block_compact_joined(b));
    } else {
        size_t memory = block_memory(b);
        block_moved(s, block_compact(b), memory);
    }
}

bool stream_delete(stream *s, stream_id id) {
    stream_cursor at = stream_start(s);
    if (!stream_has_id(&at, id)) return false;
    if (unlikely(s->has_queues)) queues_note_deletion(s, id);
    stream_block *b = (stream_block *)at.block;
    if (b->live == 1) {
        drop_part(s, &b->page, block_summarize(&b->page));
    } else {
        discount(s, b);
        block_delete(b, at.index - 1);
        recount(s, b);
        s->length--;
        compact_if_sparse(s, b);
    }
    if (stream_id_less(s->max_deleted, id)) s->max_deleted = id;
    if (s->groups) needs_payload_gone(s->groups, id);
    return true;
}

/* The largest part at the front that has at most `count` entries; the first block is one. */
static void drop_largest_front_part(stream *s, uint64_t count) {
    tree_page *part = s->blocks.root;
    tree_summary summary = tree_refresh(&s->blocks, block_summarize);
    while (summary.count > count) {
        summary = tree_node_of(part)->rows[0].summary;
        part = tree_node_of(part)->rows[0].child;
    }
    drop_part(s, part, summary);
}

/* A few blocks go one by one, which needs no summaries. More go as whole subtrees. */
void stream_drop_front(stream *s, uint64_t count) {
    enum { FEW_BLOCKS = 8 };
    require(count <= s->length);
    for (uint64_t goal = s->length - count; s->length > goal; count = s->length - goal) {
        stream_block *b = block_of(s->blocks.first);
        if (count < b->live) {
            discount(s, b);
            block_drop_front(b, (uint32_t)count);
            recount(s, b);
            s->length = goal;
        } else if (count < (uint64_t)FEW_BLOCKS * b->live) {
            drop_part(s, &b->page, block_summarize(&b->page));
        } else {
            drop_largest_front_part(s, count);
        }
    }
}

void stream_set_last_id(stream *s, stream_id id) {
    if (stream_id_less(id, s->last_id)) {
        require(!stream_id_less(id, stream_top_id(s)));
        /* The last block may end in deleted slots that new IDs would not follow. */
        stream_block *b = block_of(s->blocks.last);
        for (; b && stream_id_less(id, block_id_at(b, b->count - 1)); b->count--) {
            if (b->form & BLOCK_JOINED) block_annex_of(b)->end = (uint32_t)block_offset_at(b, b->count - 1);
        }
        if (s->has_ledger) storage_look_again(s, b ? b->page.base : STREAM_ID_MIN);
        if (s->groups) needs_ids_reopened(s, id);
        s->transit &= ~STREAM_DEPARTING;
    }
    s->last_id = id;
}

stream_id stream_top_id(const stream *s) {
    const stream_block *b = block_of(s->blocks.last);
    return b ? block_id_at(b, block_slot_of_rank(b, b->live - 1)) : STREAM_ID_MIN;
}

bool stream_contains(const stream *s, stream_id id) {
    stream_cursor at = stream_start(s);
    return stream_has_id(&at, id);
}

uint64_t stream_count_below(const stream *s, stream_id id) {
    if (!stream_id_less(stream_first_id(s), id) || !s->length) return 0;
    stream_cursor at = stream_seek(s, id);
    uint64_t count = block_live_before(at.block, at.index);
    if (&at.block->page == s->blocks.first) return count;
    if (&at.block->page == s->blocks.last) return s->length - at.block->live + count;
    tree_refresh(&s->blocks, block_summarize);
    return tree_count_before(&at.block->page) + count;
}

uint64_t stream_count_above(const stream *s, stream_id id) {
    return stream_id_increment(&id) ? s->length - stream_count_below(s, id) : 0;
}

stream_id stream_id_at_rank(const stream *s, uint64_t rank, uint64_t *block_rank) {
    require(rank < s->length);
    tree_page *part = s->blocks.first;
    uint64_t left = rank;
    if (rank >= block_of(part)->live) {
        tree_refresh(&s->blocks, block_summarize);
        for (part = s->blocks.root; part->height;) {
            const tree_row *row = tree_node_of(part)->rows;
            for (; left >= row->summary.count; row++) left -= row->summary.count;
            part = row->child;
        }
    }
    const stream_block *b = block_of(part);
    uint32_t index = block_slot_of_rank(b, (uint32_t)left);
    *block_rank = rank - block_live_between(b, block_node_start(b, index), index);
    return block_id_at(b, index);
}
