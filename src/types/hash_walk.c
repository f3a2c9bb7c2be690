/* Reading many fields of a hash. */
#include "base/mem.h"
#include "base/random.h"
#include "types/hash_layout.h"

enum {
    WALK_RATIO = 4,   /* picking more than one field in this many is quicker from a list of them all */
    MOST_MISSES = 200 /* draws in a row, after which the fields that are left to pick must be rare */
};

int64_t hash_next_expiry(const hash_value *h) {
    const pack *p = layout_of(h);
    if (!hash_has_expiries(h)) return FIELD_NEVER_EXPIRES;
    if (holds_records(p)) return heap_next_due(expiries_of(p));
    int64_t earliest = FIELD_NEVER_EXPIRES;
    for (const char *row = pack_start(p); row < pack_end(p); row = row_after(p, row))
        earliest = min_i64(earliest, row_expiry(p, row));
    return earliest;
}

void hash_each_expiry(const hash_value *h, void (*visit)(void *context, slice field, int64_t expiry), void *context) {
    const pack *p = layout_of(h);
    if (!hash_has_expiries(h)) return;
    if (holds_records(p)) {
        for (size_t i = 0; i < expiries_of(p)->count; i++) {
            const heap_entry *entry = heap_at(expiries_of(p), i);
            visit(context, record_name(record_of_node(entry->node)), entry->due);
        }
        return;
    }
    for (const char *row = pack_start(p); row < pack_end(p); row = row_after(p, row)) {
        element_scratch scratch;
        if (row_expiry(p, row) != FIELD_NEVER_EXPIRES)
            visit(context, pack_read(row, scratch.digits), row_expiry(p, row));
    }
}

/* Looking a record's time up costs a cache miss, which is spared while nothing has expired. */
static int64_t now_if_it_matters(const hash_value *h, int64_t now) {
    return hash_is_compact(h) || hash_next_expiry(h) < now ? now : EXPIRED_FIELDS_TOO;
}

static bool record_has_expired(const pack *p, const void *record, int64_t now) {
    return now != EXPIRED_FIELDS_TOO && record_expiry(p, record) < now;
}

hash_iterator hash_iterate(const hash_value *h, int64_t now) {
    return (hash_iterator){.hash = h, .now = now_if_it_matters(h, now)};
}

bool hash_next(hash_iterator *it, slice *field, slice *value) {
    const pack *p = layout_of(it->hash);
    if (holds_records(p)) {
        const void *record;
        do record = table_next(records_of(p), &it->place);
        while (record && unlikely(record_has_expired(p, record, it->now)));
        if (!record) return false;
        *field = record_part(record);
        *value = record_payload(record);
        return true;
    }
    while (it->offset < pack_size(p)) {
        const char *row = pack_start(p) + it->offset, *value_entry = pack_after(row), *end = pack_after(value_entry);
        if (unlikely(p->tag == TAG_TIMED)) end = pack_after(end);
        it->offset = (size_t)(end - pack_start(p));
        if (unlikely(row_expiry(p, row) < it->now)) continue;
        *field = pack_read(row, it->field_scratch.digits);
        *value = pack_read(value_entry, it->value_scratch.digits);
        return true;
    }
    return false;
}

typedef struct {
    record_visit to;
    const pack *layout;
    int64_t now;
} field_scan;

static void visit_record(void *context, void *record) {
    const field_scan *s = context;
    slice value = record_payload(record);
    if (!record_has_expired(s->layout, record, s->now)) s->to.visit(s->to.context, record_name(record), &value);
}

uint64_t hash_scan(const hash_value *h, int64_t now, uint64_t cursor, element_visitor *visit, void *context) {
    if (!hash_is_compact(h)) {
        field_scan s = {{visit, context}, layout_of(h), now_if_it_matters(h, now)};
        return table_scan(records_of(layout_of(h)), cursor, visit_record, &s);
    }
    hash_iterator it = hash_iterate(h, now);
    for (slice field, value; hash_next(&it, &field, &value);) visit(context, field, &value);
    return 0;
}

void hash_digest(const hash_value *h, data_digest *d) {
    hash_iterator it = hash_iterate(h, EXPIRED_FIELDS_TOO);
    for (slice field, value; hash_next(&it, &field, &value);) digest_fold_pair(d, field, value);
}

/* Picking. An item is a row or a record. */

typedef struct {
    const pack *layout;
    int64_t now;
    size_t wanted;
    bool distinct;
    table picked; /* the records that have been drawn, if they are to be distinct */
    const void **items;
    size_t item_count;
    hash_pick_visitor *visit;
    void *context;
} picker;

static void give(picker *k, const void *item) {
    element_scratch name, value;
    bool goes_on = holds_records(k->layout)
                       ? k->visit(k->context, record_name(item), record_payload(item))
                       : k->visit(k->context, pack_read(item, name.digits), pack_read(pack_after(item), value.digits));
    k->wanted = goes_on ? k->wanted - 1 : 0;
}

static void draw_records(picker *k) {
    for (int misses = 0; k->wanted && misses < MOST_MISSES; misses++) {
        void *record = table_random(records_of(k->layout));
        if (record_has_expired(k->layout, record, k->now) || table_find(&k->picked, record_name(record))) continue;
        if (k->distinct && k->wanted > 1) table_add(&k->picked, record);
        give(k, record);
        misses = 0;
    }
}

static void list_record(picker *k, const void *record) {
    if (!table_count(&k->picked) || !table_find(&k->picked, record_name(record))) k->items[k->item_count++] = record;
}

/* The heap tells which of its records have expired without their being fetched. */
static void list_items(picker *k) {
    const pack *p = k->layout;
    if (!holds_records(p)) {
        for (const char *row = pack_start(p); row < pack_end(p); row = row_after(p, row)) {
            if (row_expiry(p, row) >= k->now) k->items[k->item_count++] = row;
        }
        return;
    }
    size_t timed = expiries_of(p) ? expiries_of(p)->count : 0;
    for (size_t i = 0; i < timed; i++) {
        const heap_entry *entry = heap_at(expiries_of(p), i);
        if (entry->due >= k->now) list_record(k, record_of_node(entry->node));
    }
    table_iterator it = {0};
    for (size_t left = layout_count(p) - timed; left;) {
        const void *record = table_next(records_of(p), &it);
        if (record_node(record) && heap_holds(record_node(record))) continue;
        list_record(k, record);
        left--;
    }
}

static void pick_from_list(picker *k) {
    k->items = mem_realloc_array(NULL, layout_count(k->layout), sizeof *k->items);
    list_items(k);
    for (size_t i = 0; k->distinct && k->wanted && i < k->item_count; i++) {
        if (random_below(k->item_count - i) < k->wanted) give(k, k->items[i]);
    }
    while (!k->distinct && k->wanted && k->item_count) give(k, k->items[random_below(k->item_count)]);
    mem_free((void *)k->items);
}

void hash_pick(const hash_value *h, int64_t now, size_t count, bool distinct, hash_pick_visitor *visit, void *context) {
    const pack *p = layout_of(h);
    size_t fields = layout_count(p);
    if (!fields) return;
    picker k = {p, now_if_it_matters(h, now), count, distinct, TABLE_OF(record_name), .visit = visit, context};
    if (p->tag == TAG_PAIRS && count == 1) give(&k, pack_skip(pack_start(p), 2 * random_below(fields)));
    if (holds_records(p) && (!distinct || count <= fields / WALK_RATIO)) draw_records(&k);
    if (k.wanted) pick_from_list(&k);
    table_clear(&k.picked, NULL);
}
