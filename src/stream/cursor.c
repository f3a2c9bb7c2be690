#include "stream/cursor.h"

static NOINLINE stream_cursor search(const stream *s, stream_id id) {
    const stream_block *b = s->sought_block;
    if (!b || stream_id_less(id, b->page.base) || stream_id_less(block_id_at(b, b->count - 1), id)) {
        b = block_of(tree_find(&s->blocks, id));
    }
    return (stream_cursor){s, b, b ? block_search(b, id) : 0};
}

stream_cursor stream_seek(const stream *s, stream_id id) {
    const stream_block *b = s->sought_block;
    stream_cursor c = {s, b, s->sought_index + 1U};
    bool is_next = b && c.index > b->head && c.index < b->count && stream_id_less(block_id_at(b, c.index - 1), id) &&
                   !stream_id_less(block_id_at(b, c.index), id);
    if (!is_next) c = search(s, id);
    stream *hinted = (stream *)s; /* a cache: the stream itself is unchanged */
    hinted->sought_block = c.block;
    hinted->sought_index = (uint16_t)c.index;
    return c;
}

stream_cursor stream_seek_after(const stream *s, stream_id id) {
    stream_cursor c = stream_seek(s, id);
    if (c.block && c.index < c.block->count && stream_id_equal(block_id_at(c.block, c.index), id)) c.index++;
    return c;
}

void stream_seek_each(const stream *s, const stream_id *ids, size_t count, stream_cursor *cursors) {
    enum { LINES = 3 }; /* of an entry, and of a block's slots */
    for (size_t i = 0; i < count; i++) {
        cursors[i] = (stream_cursor){s, block_of(tree_find(&s->blocks, ids[i])), 0};
        prefetch(&cursors[i].block->page);
        prefetch(cursors[i].block->data);
    }
    for (size_t i = 0; i < count; i++) {
        const stream_block *b = cursors[i].block;
        prefetch_bytes(block_slot_end(b, b->count), min_size((size_t)b->count * b->widths.total, LINES * CACHE_LINE));
        prefetch(block_slot_end(b, 1));
    }
    for (size_t i = 0; i < count; i++) {
        const stream_block *b = cursors[i].block;
        uint32_t index = cursors[i].index = block_search(b, ids[i]);
        if (b->form & BLOCK_SEALED) continue;
        size_t offset = block_offset_at(b, index);
        prefetch_bytes(b->data + offset, min_size(b->size - offset, LINES * CACHE_LINE));
    }
}

bool stream_cursor_enter_next_block(stream_cursor *c) {
    if (&c->block->page == c->stream->blocks.last) return false;
    size_t likely_size = block_memory(c->block);
    c->block = block_of(tree_next(&c->block->page));
    prefetch_bytes(c->block, likely_size);
    c->index = c->block->head;
    return true;
}

bool stream_previous(stream_cursor *c, stream_entry *entry) {
    if (!c->block) return false;
    do {
        if (c->index == c->block->head) {
            const stream_block *before = block_of(tree_previous(&c->block->page));
            if (!before) return false;
            c->block = before;
            c->index = before->count;
        }
    } while (!block_fields_at(c->block, --c->index, &entry->fields));
    entry->id = block_id_at(c->block, c->index);
    return true;
}

/* Puts the cursor before the slot of `id`, and says whether there is one. */
bool stream_cursor_move_to(stream_cursor *c, stream_id id) {
    bool reads_on = c->index == c->block->count && stream_id_less(block_id_at(c->block, c->index - 1), id);
    if (reads_on && !stream_cursor_enter_next_block(c)) return false;
    const stream_block *b = c->block;
    if (stream_id_less(id, b->page.base)) {
        if (&b->page == c->stream->blocks.first) return false;
        b = block_of(tree_find(&c->stream->blocks, id));
    } else if (stream_id_less(block_id_at(b, b->count - 1), id)) {
        b = block_of(tree_find(&c->stream->blocks, id));
    }
    c->block = b;
    c->index = stream_id_less(block_id_at(b, b->head), id) ? block_search(b, id) : b->head;
    return c->index < b->count && stream_id_equal(block_id_at(b, c->index), id);
}
