#include "base/mem.h"
#include "config/settings.h"
#include "types/hash_layout.h"

enum { TIME_BYTES = 9 };

/* Records */

static void set_record_expiry(pack *p, void *record, int64_t expiry) {
    heap **expiries = &((record_table *)p)->expiries;
    heap_node *node = record_node(record);
    if (expiry != FIELD_NEVER_EXPIRES) {
        if (!*expiries) *expiries = mem_zalloc(sizeof **expiries);
        heap_set(*expiries, node, expiry);
    } else if (node && heap_holds(node)) {
        heap_remove(*expiries, node);
        if ((*expiries)->count) return;
        while (!heap_drain_some(*expiries)) continue;
        mem_free(*expiries);
        *expiries = NULL;
    }
}

static void free_record(pack *p, void *record) {
    if (unlikely(record_node(record))) set_record_expiry(p, record, FIELD_NEVER_EXPIRES);
    mem_free(record);
}

/* In place of `old`, if there is one. `value` may lie in that. */
static void store_record(pack *p, void *old, slice field, uint64_t hash, slice value, int64_t expiry) {
    bool timed = expiry != FIELD_NEVER_EXPIRES;
    void *record = timed ? record_new_timed(field, value) : record_new(field, &value);
    if (timed) set_record_expiry(p, record, expiry);
    if (old) {
        table_replace(records_to_change(p), old, record, hash);
        free_record(p, old);
    } else {
        table_add_hashed(records_to_change(p), record, hash);
    }
}

static NOINLINE bool put_record(pack *p, slice field, slice value, int64_t expiry) {
    uint64_t hash = hash_bytes(field);
    void *old = table_find_hashed(records_of(p), field, hash);
    if (old && record_payload(old).len == value.len && (expiry == FIELD_NEVER_EXPIRES || record_node(old))) {
        record_overwrite(old, value);
        if (unlikely(record_node(old))) set_record_expiry(p, old, expiry);
    } else {
        store_record(p, old, field, hash, value, expiry);
    }
    return !old;
}

static bool expire_record(pack *p, slice field, int64_t expiry) {
    uint64_t hash = hash_bytes(field);
    void *record = table_find_hashed(records_of(p), field, hash);
    if (!record) return false;
    if (expiry == FIELD_NEVER_EXPIRES || record_node(record)) {
        set_record_expiry(p, record, expiry);
    } else {
        store_record(p, record, field, hash, record_payload(record), expiry);
    }
    return true;
}

/* Rows */

static pack_item expiry_item(int64_t expiry) { return pack_item_of_number(expiry == FIELD_NEVER_EXPIRES ? 0 : expiry); }

ALWAYS_INLINE const char *find_row(const pack *p, slice field) {
    pack_item key = pack_item_of(field);
    return pack_find(p, &key, row_width(p));
}

/* The same rows with or without a place for times, which are all 0. */
static COLD void retag(pack **p, unsigned tag) {
    pack *old = *p, *changed = pack_new(tag);
    const pack_item never = expiry_item(FIELD_NEVER_EXPIRES);
    size_t times = pack_count(old) * never.width;
    size_t size = tag == TAG_TIMED ? pack_size(old) + times : pack_size(old) - times;
    char *out = pack_splice(&changed, pack_start(changed), 0, size, (ptrdiff_t)pack_count(old));
    for (const char *row = pack_start(old); row < pack_end(old); row = row_after(old, row)) {
        out = copy_bytes(out, row, (size_t)(pack_skip(row, 2) - row));
        if (tag == TAG_TIMED) out = pack_write(out, &never);
    }
    pack_free(old);
    *p = changed;
}

static void prepare_for(pack **p, int64_t expiry) {
    if (unlikely(expiry != FIELD_NEVER_EXPIRES) && (*p)->tag != TAG_TIMED) retag(p, TAG_TIMED);
}

static void drop_unused_times(pack **p) {
    if (likely((*p)->tag != TAG_TIMED)) return;
    for (const char *row = pack_start(*p); row < pack_end(*p); row = row_after(*p, row)) {
        if (row_expiry(*p, row) != FIELD_NEVER_EXPIRES) return;
    }
    retag(p, TAG_PAIRS);
}

/* Replaces the bytes from `at` to `end` with the rest of a row: the key unless that is NULL, the value and the time. */
ALWAYS_INLINE void write_row(pack **p, const char *at, const char *end, const pack_item *key, slice value, bool timed,
                             int64_t expiry) {
    pack_item item = pack_item_of(value), time = timed ? expiry_item(expiry) : (pack_item){0};
    char *out = pack_splice(p, at, (size_t)(end - at), (key ? key->width : 0) + item.width + time.width, key != NULL);
    out = pack_write(key ? pack_write(out, key) : out, &item);
    if (timed) pack_write(out, &time);
}

static bool row_fits(const pack *p, slice field, slice value) {
    return max_size(field.len, value.len) <= (uint64_t)settings.hash_max_ziplist_value &&
           pack_can_take(p, field.len + value.len + TIME_BYTES);
}

ALWAYS_INLINE bool put_row(pack **p, slice field, slice value, bool timed, int64_t expiry) {
    pack_item key = pack_item_of(field);
    const char *row = pack_find(*p, &key, timed ? 3 : 2);
    if (row) {
        write_row(p, row + key.width, row_after(*p, row), NULL, value, timed, expiry);
    } else {
        write_row(p, pack_end(*p), pack_end(*p), &key, value, timed, expiry);
    }
    return !row;
}

static NOINLINE bool put_timed_row(pack **p, slice field, slice value, int64_t expiry) {
    prepare_for(p, expiry);
    bool added = put_row(p, field, value, true, expiry);
    if (!added && expiry == FIELD_NEVER_EXPIRES) drop_unused_times(p);
    return added;
}

static bool expire_row(pack **p, slice field, int64_t expiry) {
    prepare_for(p, expiry);
    const char *row = find_row(*p, field);
    if (row && (*p)->tag == TAG_TIMED) {
        const char *old = pack_skip(row, 2);
        pack_item time = expiry_item(expiry);
        pack_write(pack_splice(p, old, pack_width(old), time.width, 0), &time);
    }
    if (!row || expiry == FIELD_NEVER_EXPIRES) drop_unused_times(p);
    return row != NULL;
}

static void remove_row(pack **p, const char *row) { pack_splice(p, row, (size_t)(row_after(*p, row) - row), 0, -1); }

static COLD pack *unpack(pack *packed) {
    pack *big = records_new();
    for (const char *row = pack_start(packed); row < pack_end(packed); row = row_after(packed, row)) {
        element_scratch name, value;
        slice field = pack_read(row, name.digits);
        store_record(big, NULL, field, hash_bytes(field), pack_read(pack_after(row), value.digits),
                     row_expiry(packed, row));
    }
    pack_free(packed);
    return big;
}

/* Either layout */

hash_value *hash_new(void) { return (hash_value *)pack_new(TAG_PAIRS); }
void hash_release(hash_value *h) { layout_release((pack *)h); }
hash_value *hash_relocate(hash_value *h, uint64_t *cursor) { return (hash_value *)layout_relocate((pack *)h, cursor); }

hash_value *hash_copy(const hash_value *h) {
    const pack *p = layout_of(h);
    if (!holds_records(p) || !expiries_of(p)) return (hash_value *)layout_copy(p, true);
    pack *copy = records_new();
    table_iterator it = {0};
    for (const void *record; (record = table_next(records_of(p), &it));) {
        slice field = record_name(record);
        store_record(copy, NULL, field, hash_bytes(field), record_payload(record), record_expiry(p, record));
    }
    return (hash_value *)copy;
}

size_t hash_count(const hash_value *h) { return layout_count(layout_of(h)); }
bool hash_is_compact(const hash_value *h) { return !holds_records(layout_of(h)); }
size_t hash_memory(const hash_value *h, size_t samples) { return layout_memory(layout_of(h), samples); }

const char *hash_encoding(const hash_value *h) { return hash_is_compact(h) ? "ziplist" : "hashtable"; }

bool hash_has_expiries(const hash_value *h) {
    return hash_is_compact(h) ? layout_of(h)->tag == TAG_TIMED : expiries_of(layout_of(h)) != NULL;
}

bool hash_get(const hash_value *h, slice field, int64_t now, hash_field *found) {
    const pack *p = layout_of(h);
    const void *item = holds_records(p) ? table_find(records_of(p), field) : find_row(p, field);
    if (!item) return false;
    found->value = holds_records(p) ? record_payload(item) : pack_read(pack_after(item), found->scratch.digits);
    found->expiry = holds_records(p) ? record_expiry(p, item) : row_expiry(p, item);
    return found->expiry >= now;
}

bool hash_put_expiring(hash_value **h, slice field, slice value, int64_t expiry) {
    pack *p = (pack *)*h;
    if (!holds_records(p) && !row_fits(p, field, value)) p = unpack(p);
    if (holds_records(p)) {
        *h = (hash_value *)p;
        return put_record(p, field, value, expiry);
    }
    bool plain = likely(p->tag == TAG_PAIRS && expiry == FIELD_NEVER_EXPIRES);
    bool added = plain ? put_row(&p, field, value, false, expiry) : put_timed_row(&p, field, value, expiry);
    if ((int64_t)pack_count(p) > settings.hash_max_ziplist_entries) p = unpack(p);
    *h = (hash_value *)p;
    return added;
}

bool hash_try_append(hash_value **h, slice field, slice value, int64_t expiry) {
    pack *p = (pack *)*h;
    if (holds_records(p) || (int64_t)pack_count(p) >= settings.hash_max_ziplist_entries || !row_fits(p, field, value))
        return false;
    prepare_for(&p, expiry);
    pack_item key = pack_item_of(field);
    write_row(&p, pack_end(p), pack_end(p), &key, value, p->tag == TAG_TIMED, expiry);
    *h = (hash_value *)p;
    return true;
}

bool hash_set_expiry(hash_value **h, slice field, int64_t expiry) {
    pack *p = (pack *)*h;
    bool found = holds_records(p) ? expire_record(p, field, expiry) : expire_row(&p, field, expiry);
    *h = (hash_value *)p;
    return found;
}

bool hash_remove(hash_value **h, slice field) {
    pack *p = (pack *)*h;
    if (holds_records(p)) {
        void *record = table_remove(records_to_change(p), field);
        if (!record) return false;
        free_record(p, record);
        return true;
    }
    const char *row = find_row(p, field);
    if (!row) return false;
    remove_row(&p, row);
    drop_unused_times(&p);
    *h = (hash_value *)p;
    return true;
}

size_t hash_remove_expired(hash_value **h, int64_t now, size_t most, element_visitor *visit, void *context) {
    pack *p = (pack *)*h;
    size_t removed = 0;
    if (holds_records(p)) {
        for (; removed < most && hash_next_expiry(*h) < now; removed++) {
            slice field = record_name(record_of_node(heap_at(expiries_of(p), 0)->node));
            visit(context, field, NULL);
            hash_remove(h, field);
        }
        return removed;
    }
    for (size_t offset = 0; removed < most && offset < pack_size(p);) {
        const char *row = pack_start(p) + offset;
        if (row_expiry(p, row) >= now) {
            offset = (size_t)(row_after(p, row) - pack_start(p));
            continue;
        }
        element_scratch scratch;
        visit(context, pack_read(row, scratch.digits), NULL);
        remove_row(&p, row);
        removed++;
    }
    drop_unused_times(&p);
    *h = (hash_value *)p;
    return removed;
}
