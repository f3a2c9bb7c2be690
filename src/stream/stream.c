#include "stream/stream.h"

#include "base/mem.h"
#include "stream/cursor.h"
#include "stream/needs.h"
#include "stream/pending.h"
#include "stream/storage.h"
#include "stream/tokens.h"

stream *stream_new(void) { return mem_zalloc_settled(sizeof(stream)); }

void stream_free(void *value) {
    stream *s = value;
    if (s->has_ledger) storage_forget(s);
    tree_discard(s->blocks.root, block_free);
    stream_groups_free(s);
    stream_tokens_free(s);
    mem_free(s);
}

static void copy_group(stream *to, stream_group *from) {
    stream_group *g = stream_group_create(to, from->member.name, from->last_delivered, from->entries_read);
    stream_group_set_losses(g, stream_group_get_losses(from));
    for (size_t i = 0; i < from->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(from, i);
        stream_consumer *copy = stream_consumer_create(g, consumer->member.name, consumer->seen_time);
        copy->active_time = consumer->active_time;
        copy->polled_time = consumer->polled_time;
    }
    stream_cursor entries = stream_start(to);
    pending_cursor at = pending_seek(from, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry pending; pending_next(&at, &pending);) {
        if (pending.owner) pending.owner = stream_consumer_find(g, pending.owner->member.name);
        pending_restore(g, &pending, stream_has_id(&entries, pending.id));
    }
    if (from->queue) queue_copy(g, from->queue);
}

static void copy_token(void *to, const stream_token *token) { stream_tokens_add(to, token); }

void *stream_copy(const void *value) {
    const stream *from = value;
    stream *s = stream_new();
    for (const tree_page *page = from->blocks.first; page; page = tree_next(page)) {
        stream_append_block(s, block_copy(block_of(page)));
    }
    s->last_id = from->last_id;
    s->entries_added = from->entries_added;
    s->max_deleted = from->max_deleted;
    for (size_t i = 0; i < stream_group_count(from); i++) copy_group(s, stream_group_at(from, i));
    stream_token_limits limits;
    if (!stream_tokens_get_limits(from, &limits)) return s;
    stream_tokens_set_limits(s, limits);
    *stream_tokens_totals(s) = *stream_tokens_totals(from);
    stream_tokens_each(from, copy_token, s);
    return s;
}

static size_t blocks_memory(const stream *s) {
    if (!s->has_joined) return (size_t)s->block_bytes + (s->block_count > 1 ? s->block_count * sizeof(tree_row) : 0);
    size_t bytes = 0;
    for (const tree_page *page = s->blocks.first; page; page = tree_next(page)) {
        const parcel *p = block_parcel(block_of(page));
        bytes += block_memory(block_of(page)) + sizeof(tree_row) + (p ? parcel_memory(p) : 0);
    }
    return bytes;
}

size_t stream_memory(const void *value, size_t samples) {
    (void)samples;
    const stream *s = value;
    return mem_size_of(s) + blocks_memory(s) + stream_groups_memory(s) + stream_tokens_memory(s);
}
