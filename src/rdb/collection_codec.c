#include "rdb/collection_codec.h"

enum { ITEMS_PER_COMMAND = 64 };

static void fail_damaged(rdb_in *in, packed_kind kind) { rdb_in_fail(in, "its %s is damaged", packed_name(kind)); }

void rdb_read_packed(rdb_in *in, packed_kind kind, packed_visitor *visit, void *context) {
    if (!packed_each(kind, rdb_read_string(in), visit, context)) fail_damaged(in, kind);
}

typedef struct {
    packed_item row[PACKED_WIDEST_ROW];
    size_t width, filled;
    packed_row_visitor *visit;
    void *context;
} row_reader;

static bool add_to_row(void *context, const packed_item *item) {
    row_reader *r = context;
    r->row[r->filled++] = *item;
    if (r->filled < r->width) return true;
    r->filled = 0;
    return r->visit(r->context, r->row);
}

void rdb_read_packed_rows(rdb_in *in, packed_kind kind, size_t width, packed_row_visitor *visit, void *context) {
    row_reader r = {.width = width, .visit = visit, .context = context};
    rdb_read_packed(in, kind, add_to_row, &r);
    if (r.filled) fail_damaged(in, kind);
}

/* It needs no key: names that collide cost no more than they would in HSET or ZADD. */
static uint64_t quick_hash(slice text) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t hash = text.len;
    size_t at = 0;
    for (; at + 8 <= text.len; at += 8) hash = (hash ^ hash >> 32 ^ load_le64(text.ptr + at)) * odd;
    return (hash ^ hash >> 32 ^ load_le_partial(text.ptr + at, text.len - at)) * odd >> (64 - NAME_FILTER_BITS);
}

bool name_is_surely_new(name_filter *filter, slice name) {
    uint64_t hash = quick_hash(name), *word = &filter->seen[hash / 64], bit = UINT64_C(1) << hash % 64;
    bool is_new = !(*word & bit);
    *word |= bit;
    return is_new;
}

buf *command_batch_next(command_batch *batch) {
    buf *commands = &batch->out->pending;
    rdb_out_spill(batch->out);
    if (batch->room == 0) {
        batch->room = min_size(batch->items, ITEMS_PER_COMMAND);
        batch->items -= batch->room;
        resp_add_array(commands, 2 + batch->room * batch->words_per_item);
        resp_add_bulk(commands, batch->name);
        resp_add_bulk(commands, batch->key);
    }
    batch->room--;
    return commands;
}
