#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "rdb/listpack.h"
#include "rdb/stream_codec.h"
#include "stream/cursor.h"
#include "stream/notes.h"
#include "stream/pending.h"
#include "stream/queue.h"

/* What a node or a group is gathered in before the engine gets it. */
typedef struct {
    rdb_in *in;
    rdb_type type;
    stream *stream;
    buf items, slots, pending, name;
} loader;

static stream_id read_id(rdb_in *in) {
    uint64_t ms = rdb_read_len(in);
    return (stream_id){ms, rdb_read_len(in)};
}

static stream_id raw_id_of(slice bytes) {
    return bytes.len == RDB_RAW_ID_SIZE ? (stream_id){load_be64(bytes.ptr), load_be64(bytes.ptr + 8)} : STREAM_ID_MIN;
}

static stream_id read_raw_id(rdb_in *in) { return raw_id_of(rdb_read_bytes(in, RDB_RAW_ID_SIZE)); }
static int64_t read_time(rdb_in *in, int64_t least) { return max_i64((int64_t)rdb_read_le(in, 8), least); }
static int64_t as_count(uint64_t number) { return number > INT64_MAX ? INT64_MAX : (int64_t)number; }

ALWAYS_INLINE uint8_t *copy_items(uint8_t *out, reader *node, uint64_t count) {
    for (; count && !node->failed; count--) {
        packed_item item = listpack_next(node);
        out = stream_item_write(out, (stream_item){item.text, item.number});
    }
    return out;
}

/* How many fields follow. Each takes some bytes, and there is at least one. */
ALWAYS_INLINE uint32_t next_field_count(reader *node) {
    uint64_t count = (uint64_t)listpack_next_int(node);
    if (count == 0 || count > reader_left(node)) reader_fail(node);
    return (uint32_t)count;
}

static bool add_node(loader *l, stream_id base, slice bytes) {
    enum { ROOM_AFTER = 64 };
    if (bytes.len > INT32_MAX) return rdb_in_fail(l->in, "a stream node is larger than 2 GB");
    reader node = listpack_open(bytes);
    /* An item outgrows its element only if it is a long string, and then by one byte. */
    uint8_t *start = (uint8_t *)buf_room(&l->items, bytes.len + bytes.len / ITEM_INTEGER + ROOM_AFTER);
    int64_t stated_count = listpack_next_int(&node);
    listpack_next_int(&node);
    uint32_t name_count = next_field_count(&node), count = 0;
    uint8_t *out = copy_items(start, &node, name_count);
    if (listpack_next_int(&node) != 0) reader_fail(&node);

    stream_id last = l->stream->last_id;
    for (l->slots.len = 0; reader_left(&node);) {
        int64_t flags = listpack_next_int(&node);
        block_slot slot = {base, (uint64_t)(out - start) << SLOT_FLAG_BITS};
        slot.id.ms += (uint64_t)listpack_next_int(&node);
        slot.id.seq += (uint64_t)listpack_next_int(&node);
        uint8_t *end = out;
        uint64_t items = name_count;
        if (!(flags & RDB_ENTRY_SHARED_NAMES)) {
            items = next_field_count(&node);
            end = stream_item_write(out, (stream_item){.integer = (int64_t)items});
            items *= 2;
            slot.place |= SLOT_OWN_NAMES;
        }
        end = copy_items(end, &node, items);
        listpack_next_int(&node); /* for walking backwards */
        if (node.failed || flags & RDB_ENTRY_DELETED) continue;
        if (!stream_id_less(last, slot.id)) return rdb_in_fail(l->in, "a stream's entries are out of order");
        last = slot.id;
        out = end;
        memcpy(buf_room(&l->slots, sizeof slot), &slot, sizeof slot);
        l->slots.len += sizeof slot;
        count++;
    }
    if (node.failed) return rdb_in_fail(l->in, "a stream node's listpack is damaged");
    if (stated_count != count) return rdb_in_fail(l->in, "a stream node does not hold as many entries as it says");
    if (count == 0) return true;
    if (!rdb_in_keeps(l->in, l->stream->length)) {
        stream_set_last_id(l->stream, last);
        return true;
    }
    slice data = {(const char *)start, (size_t)(out - start)};
    stream_append_block(l->stream,
                        block_from_parts(data, name_count, (const block_slot *)(void *)l->slots.data, count));
    return true;
}

static bool read_entries(loader *l) {
    rdb_in *in = l->in;
    stream *s = l->stream;
    for (uint64_t nodes = rdb_read_len(in); nodes && !in->failed; nodes--) {
        slice key = rdb_read_string(in);
        if (key.len != RDB_RAW_ID_SIZE) return rdb_in_fail(in, "a stream node's key is not an ID");
        stream_id base = raw_id_of(key);
        slice node = rdb_read_string(in);
        if (in->failed || !add_node(l, base, node)) return false;
    }
    rdb_read_len(in); /* the length: some versions have miscounted it, so the entries decide */
    stream_id last_id = read_id(in);
    if (stream_id_less(last_id, s->last_id)) return rdb_in_fail(in, "a stream's last ID is below its last entry");
    stream_set_last_id(s, last_id);
    if (l->type >= RDB_STREAM_COUNTERS) {
        read_id(in); /* the first entry's */
        s->max_deleted = read_id(in);
        s->entries_added = (uint64_t)max_i64(as_count(rdb_read_len(in)), (int64_t)s->length);
    }
    return !in->failed;
}

/* A group's pending entries come first and their owners afterwards. One that is released has a negative time. */
typedef struct {
    pending_entry *entries;
    size_t count, unclaimed, next;
} pending_list;

/* Stands in as the owner of waiting entries. */
static stream_consumer waiting_owner;

static int compare_pending(const void *a, const void *b) {
    stream_id first = ((const pending_entry *)a)->id, second = ((const pending_entry *)b)->id;
    return stream_id_less(second, first) - stream_id_less(first, second);
}

static pending_list read_pending(loader *l) {
    rdb_in *in = l->in;
    bool sorted = true;
    stream_id last = STREAM_ID_MIN;
    l->pending.len = 0;
    for (uint64_t left = rdb_read_len(in); left && !in->failed; left--) {
        pending_entry entry = {.id = read_raw_id(in)};
        entry.time = read_time(in, 0);
        entry.deliveries = deliveries_imported(as_count(rdb_read_len(in)));
        if (stream_id_is_zero(entry.id)) rdb_in_fail(in, "a pending entry has the ID 0-0");
        sorted = sorted && stream_id_less(last, entry.id);
        last = entry.id;
        memcpy(buf_room(&l->pending, sizeof entry), &entry, sizeof entry);
        l->pending.len += sizeof entry;
    }
    size_t count = l->pending.len / sizeof(pending_entry);
    pending_list list = {(pending_entry *)(void *)l->pending.data, count, count, 0};
    if (!sorted) qsort(list.entries, count, sizeof *list.entries, compare_pending);
    for (size_t i = 1; i < count && !sorted; i++) {
        if (stream_id_equal(list.entries[i - 1].id, list.entries[i].id))
            rdb_in_fail(in, "a pending entry occurs twice");
    }
    return list;
}

/* Reads a list of IDs and gives those entries to `owner`. With no owner they are released: in the order of the list
 * if `listed_in_order`, else in that of their times. */
static void read_share(rdb_in *in, pending_list *list, stream_consumer *owner, bool listed_in_order) {
    uint64_t count = rdb_read_len(in);
    for (uint64_t place = 0; place < count && !in->failed; place++) {
        pending_entry wanted = {.id = read_raw_id(in)}, *entry = NULL;
        if (list->next < list->count && stream_id_equal(list->entries[list->next].id, wanted.id)) {
            entry = &list->entries[list->next];
        } else if (list->count) {
            entry = bsearch(&wanted, list->entries, list->count, sizeof wanted, compare_pending);
        }
        if (!entry) {
            rdb_in_fail(in, "a consumer holds an entry that is not pending in its group");
        } else if (entry->owner || entry->time < 0) {
            rdb_in_fail(in, "a pending entry has two owners");
        } else {
            entry->owner = owner;
            if (!owner) entry->time = pending_time_of_release_rank(listed_in_order ? (int64_t)place : entry->time);
            list->next = (size_t)(entry - list->entries) + 1;
            list->unclaimed--;
        }
    }
}

static bool read_consumer(loader *l, stream_group *g, pending_list *list) {
    slice name = rdb_read_string(l->in);
    if (stream_consumer_find(g, name)) return rdb_in_fail(l->in, "a consumer occurs twice in its group");
    stream_consumer *consumer = stream_name_is_reserved(name) ? NULL : stream_consumer_create(g, name, 0);
    bool waits = slice_equal(name, STREAM_WAITING_OWNER);
    int64_t seen = read_time(l->in, 0);
    int64_t active = l->type >= RDB_STREAM_ACTIVE_TIMES ? read_time(l->in, STREAM_UNKNOWN) : seen;
    if (consumer) {
        consumer->seen_time = seen;
        consumer->active_time = active;
    }
    read_share(l->in, list, waits ? &waiting_owner : consumer, false);
    return !l->in->failed;
}

static bool read_group(loader *l) {
    rdb_in *in = l->in;
    slice name = rdb_read_string_into(in, &l->name);
    stream_id last_delivered = read_id(in);
    int64_t entries_read = l->type >= RDB_STREAM_COUNTERS ? max_i64((int64_t)rdb_read_len(in), STREAM_UNKNOWN)
                                                          : stream_entries_read_at(l->stream, last_delivered);
    stream_group *g = stream_group_create(l->stream, name, last_delivered, entries_read);
    if (!g) return rdb_in_fail(in, "a consumer group occurs twice in its stream");

    pending_list list = read_pending(l);
    for (uint64_t left = rdb_read_len(in); left && read_consumer(l, g, &list);) left--;
    if (l->type >= RDB_STREAM_RELEASED) read_share(in, &list, NULL, true);
    if (list.unclaimed) rdb_in_fail(in, "a pending entry has no owner");
    if (in->failed) return false;
    stream_cursor entries = stream_start(l->stream);
    for (size_t i = 0; i < list.count && rdb_in_keeps(in, i); i++) {
        const pending_entry *entry = &list.entries[i];
        if (entry->owner != &waiting_owner) {
            pending_restore(g, entry, stream_has_id(&entries, entry->id));
        } else if (!stream_id_less(last_delivered, entry->id)) { /* a stock server may have set the group back */
            if (!g->queue) queue_drop_index(queue_obtain(g, 0));
            queue_hold(g->queue, entry->id);
        }
    }
    return true;
}

static void read_tokens(loader *l) {
    enum { STOCK_LIMIT = 100 }; /* both limits of a stream that never had its own */
    rdb_in *in = l->in;
    uint64_t duration = rdb_read_len(in), per_producer = rdb_read_len(in), producers = rdb_read_len(in);
    if (duration - 1 >= STREAM_TOKEN_MAX_DURATION_S || per_producer - 1 >= STREAM_TOKEN_MAX_PER_PRODUCER) {
        rdb_in_fail(in, "a stream's IDMP limits are out of range");
    } else if (producers || duration != STOCK_LIMIT || per_producer != STOCK_LIMIT) {
        stream_tokens_set_limits(l->stream, (stream_token_limits){(uint32_t)duration, (uint32_t)per_producer});
    }
    for (; producers && !in->failed; producers--) {
        stream_token token = {.producer = rdb_read_string_into(in, &l->name)};
        for (uint64_t left = rdb_read_len(in); left && !in->failed; left--) {
            token.token = rdb_read_string_into(in, &l->items);
            token.id = read_id(in);
            token.added_at = min_i64(as_count(token.id.ms), clock_now());
            stream_tokens_add(l->stream, &token);
        }
    }
    stream_token_totals totals = {.added = rdb_read_len(in)};
    totals.duplicates = rdb_read_len(in);
    if (in->failed || !(totals.added || totals.duplicates)) return;
    stream_tokens_set_limits(l->stream, (stream_token_limits){(uint32_t)duration, (uint32_t)per_producer});
    *stream_tokens_totals(l->stream) = totals;
}

stream *rdb_read_stream(rdb_in *in, rdb_type type) {
    loader l = {.in = in, .type = type, .stream = stream_new()};
    if (read_entries(&l)) {
        for (uint64_t left = rdb_read_len(in); left && read_group(&l);) left--;
    }
    if (type >= RDB_STREAM_IDEMPOTENT && !in->failed) read_tokens(&l);
    buf_free(&l.items);
    buf_free(&l.slots);
    buf_free(&l.pending);
    buf_free(&l.name);
    if (!in->failed) return l.stream;
    stream_free(l.stream);
    return NULL;
}
