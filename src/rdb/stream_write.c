#include <errno.h>

#include "base/mem.h"
#include "rdb/listpack.h"
#include "rdb/stream_codec.h"
#include "stream/fetch.h"
#include "stream/notes.h"
#include "stream/pending.h"
#include "stream/queue.h"

static void write_id(rdb_out *out, stream_id id) {
    rdb_write_len(out, id.ms);
    rdb_write_len(out, id.seq);
}

static void write_raw_id(rdb_out *out, stream_id id) {
    rdb_write_be64(out, id.ms);
    rdb_write_be64(out, id.seq);
}

ALWAYS_INLINE char *put_items(char *out, const uint8_t *items, size_t count) {
    for (; count; count--) {
        stream_item item = stream_item_read(&items);
        out = item.text.ptr ? listpack_put_string(out, item.text) : listpack_put_int(out, item.integer);
    }
    return out;
}

/* Deleted entries are left out. */
static slice pack_node(const stream_block *b, uint32_t from, uint32_t to, buf *scratch) {
    stream_id base = block_id_at(b, from);
    size_t bytes = block_offset_at(b, 0) + block_offset_at(b, to) - block_offset_at(b, from);
    uint32_t live = block_live_between(b, from, to);
    enum { ENTRY_ROOM = 5 * LISTPACK_OVERHEAD };
    /* No item more than doubles. */
    char *start = buf_room(scratch, 2 * bytes + ((size_t)live + 1) * ENTRY_ROOM);
    char *out = listpack_put_int(listpack_put_int(start + LISTPACK_HEADER_SIZE, live), 0);
    out = listpack_put_int(put_items(listpack_put_int(out, b->name_count), b->data, b->name_count), 0);
    size_t elements = 4 + (size_t)b->name_count;
    for (uint32_t index = from; index < to; index++) {
        stream_fields fields;
        if (!block_fields_at(b, index, &fields)) continue;
        if (unlikely(!fields.count)) break;
        stream_id id = block_id_at(b, index);
        out = listpack_put_int(out, fields.names ? RDB_ENTRY_SHARED_NAMES : 0);
        out = listpack_put_int(out, (int64_t)(id.ms - base.ms));
        out = listpack_put_int(out, (int64_t)(id.seq - base.seq));
        if (!fields.names) out = listpack_put_int(out, (int64_t)fields.count);
        size_t items = fields.names ? fields.count : 2 * fields.count, before = items + (fields.names ? 3 : 4);
        out = listpack_put_int(put_items(out, fields.values, items), (int64_t)before);
        elements += before + 1;
    }
    return listpack_seal(start, out, elements);
}

static void write_nodes(rdb_out *out, const stream_block *b, buf *scratch) {
    uint64_t misses = fetch_misses;
    for (uint32_t from = b->head, to; from < b->count && !out->error; from = to) {
        to = block_node_end(b, from);
        while (from < to && block_place_at(b, from) & SLOT_DELETED) from++;
        if (from == to) continue;
        rdb_write_len(out, RDB_RAW_ID_SIZE);
        write_raw_id(out, block_id_at(b, from));
        slice node = pack_node(b, from, to, scratch);
        if (fetch_misses != misses) out->error = EIO;
        rdb_write_string(out, node);
    }
}

static void write_blocks(rdb_out *out, const stream *s) {
    buf scratch = {0};
    rdb_write_len(out, s->block_count);
    for (const stream_block *b = block_of(s->blocks.first), *next; b && !out->error; b = next) {
        next = block_of(tree_next(&b->page));
        if (next) prefetch_bytes(next, block_memory(b));
        write_nodes(out, b, &scratch);
    }
    buf_free(&scratch);
}

static void write_consumer(rdb_out *out, slice name, int64_t seen_time, const stream_id *ids, uint64_t count) {
    rdb_write_string(out, name);
    rdb_write_le64(out, (uint64_t)seen_time);
    rdb_write_len(out, count);
    for (uint64_t i = 0; i < count; i++) write_raw_id(out, ids[i]);
}

/* Those from `*next` on that are below `id`, or with NULL all. `*left` counts down. */
static void write_waiting_below(rdb_out *out, const stream_group *g, stream_id *next, uint64_t *left,
                                const stream_id *id) {
    for (; *left && (!id || stream_id_less(*next, *id)); --*left) {
        write_raw_id(out, *next);
        rdb_write_le64(out, 0);
        rdb_write_len(out, 0);
        queue_next_waiting(g, next);
    }
}

static void write_waiting_owner(rdb_out *out, const stream_group *g) {
    rdb_write_string(out, STREAM_WAITING_OWNER);
    rdb_write_le64(out, 0);
    rdb_write_len(out, queue_waiting_count(g));
    for (stream_id id = STREAM_ID_MIN; queue_next_waiting(g, &id);) write_raw_id(out, id);
}

/* The file lists the pending IDs again under their owners, so one pass also sorts them by owner: the released first,
 * then each consumer's. `ends` says, by consumer number, how far each share is filled. */
static void write_group(rdb_out *out, stream_group *g) {
    stream_id *by_owner = mem_realloc_array(NULL, (size_t)g->pending_count, sizeof *by_owner);
    uint64_t *ends = mem_zalloc((g->consumers.capacity + (size_t)1) * sizeof *ends), start = g->released_count;
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *consumer = stream_consumer_at(g, i);
        ends[consumer->member.number] = start;
        start += consumer->pending_count;
    }

    rdb_write_string(out, g->member.name);
    write_id(out, g->last_delivered);
    uint64_t waiting = queue_waiting_count(g), waiting_left = waiting;
    stream_id next_waiting = STREAM_ID_MIN;
    queue_next_waiting(g, &next_waiting);
    rdb_write_len(out, g->pending_count + waiting);
    pending_cursor at = pending_seek(g, STREAM_ID_MIN, NULL, PENDING_ANY_TIME);
    for (pending_entry entry; pending_next(&at, &entry);) {
        if (unlikely(waiting_left)) write_waiting_below(out, g, &next_waiting, &waiting_left, &entry.id);
        write_raw_id(out, entry.id);
        rdb_write_le64(out, (uint64_t)(entry.owner ? entry.time : pending_release_rank_of(entry.time)));
        rdb_write_len(out, (uint64_t)deliveries_exported(entry.deliveries));
        by_owner[ends[entry.owner ? entry.owner->member.number : LEAF_NO_OWNER]++] = entry.id;
    }
    write_waiting_below(out, g, &next_waiting, &waiting_left, NULL);

    rdb_write_len(out, g->consumers.count + (g->released_count > 0) + (waiting > 0));
    for (size_t i = 0; i < g->consumers.count; i++) {
        const stream_consumer *c = stream_consumer_at(g, i);
        write_consumer(out, c->member.name, c->seen_time, by_owner + (ends[c->member.number] - c->pending_count),
                       c->pending_count);
    }
    if (g->released_count) write_consumer(out, STREAM_RELEASED_OWNER, 0, by_owner, g->released_count);
    if (waiting) write_waiting_owner(out, g);
    mem_free(ends);
    mem_free(by_owner);
}

void rdb_write_stream(rdb_out *out, const stream *s) {
    write_blocks(out, s);
    rdb_write_len(out, s->length);
    write_id(out, s->last_id);
    rdb_write_len(out, stream_group_count(s));
    for (size_t i = 0; i < stream_group_count(s); i++) write_group(out, stream_group_at(s, i));
}
