/* Reading entries. A cursor stands between two entries, and is valid until the stream's entries change.
 *
 *     stream_cursor at = stream_seek(s, start);
 *     for (stream_entry e; stream_next(&at, &e) && !stream_id_less(end, e.id);)
 *         for (size_t i = 0; i < e.fields.count; i++) {
 *             use(stream_item_text(stream_fields_name(&e.fields), digits));
 *             use(stream_item_text(stream_fields_value(&e.fields), digits));
 *         }
 */
#pragma once

#include "stream/stream.h"

typedef struct {
    const stream *stream;
    const stream_block *block; /* NULL if the stream is empty */
    uint32_t index;
} stream_cursor;

/* Before the first entry. O(1). */
static inline stream_cursor stream_start(const stream *s) {
    const stream_block *b = block_of(s->blocks.first);
    return (stream_cursor){s, b, b ? b->head : 0};
}
/* Just before where `id` is or would be, and just after. O(log n). */
stream_cursor stream_seek(const stream *s, stream_id id);
stream_cursor stream_seek_after(const stream *s, stream_id id);

/* Cursors before each of these entries, which exist. They wait for memory together, and not one after the other. */
void stream_seek_each(const stream *s, const stream_id *ids, size_t count, stream_cursor *cursors);

/* For a read that others may repeat: puts off the compression of the cursor's block, which must exist. */
static inline void stream_note_use(const stream_cursor *c) {
    if (!(c->block->form & (BLOCK_READ | BLOCK_TRIED | BLOCK_SEALED))) ((stream_block *)c->block)->form |= BLOCK_READ;
}

bool stream_cursor_enter_next_block(stream_cursor *c);

/* Step over one entry and yield it. False at the end. */
ALWAYS_INLINE bool stream_next(stream_cursor *c, stream_entry *entry) {
    if (unlikely(!c->block)) return false;
    do {
        if (unlikely(c->index == c->block->count) && !stream_cursor_enter_next_block(c)) return false;
    } while (unlikely(!block_fields_at(c->block, c->index++, &entry->fields)));
    entry->id = block_id_at(c->block, c->index - 1);
    return true;
}
bool stream_previous(stream_cursor *c, stream_entry *entry);

/* The same for the ID alone. It never looks at a payload. */
ALWAYS_INLINE bool stream_step(stream_cursor *c, stream_id *id) {
    if (unlikely(!c->block)) return false;
    do {
        if (unlikely(c->index == c->block->count) && !stream_cursor_enter_next_block(c)) return false;
    } while (unlikely(block_place_at(c->block, c->index++) & SLOT_DELETED));
    *id = block_id_at(c->block, c->index - 1);
    return true;
}

bool stream_cursor_move_to(stream_cursor *c, stream_id id);

/* The entry with exactly this ID, through any cursor of the stream. O(1) when IDs are asked for in order. */
ALWAYS_INLINE bool stream_lookup(stream_cursor *c, stream_id id, stream_entry *entry) {
    if (unlikely(!c->block)) return false;
    bool is_next = c->index < c->block->count && stream_id_equal(block_id_at(c->block, c->index), id);
    if (!is_next && !stream_cursor_move_to(c, id)) return false;
    entry->id = id;
    return block_fields_at(c->block, c->index++, &entry->fields);
}

/* Whether that would find it. It never looks at a payload. */
ALWAYS_INLINE bool stream_has_id(stream_cursor *c, stream_id id) {
    if (unlikely(!c->block)) return false;
    bool is_next = c->index < c->block->count && stream_id_equal(block_id_at(c->block, c->index), id);
    return (is_next || stream_cursor_move_to(c, id)) && !(block_place_at(c->block, c->index++) & SLOT_DELETED);
}
