#include "types/hash.h"

#include "base/mem.h"
#include "config/settings.h"
#include "types/record.h"

/* A hash is a pack of alternating fields and values, whose count is in pairs, or a record table. */
static const pack *layout_of(const hash_value *h) { return (const pack *)h; }

hash_value *hash_new(void) { return (hash_value *)pack_new(0); }
hash_value *hash_copy(const hash_value *h) { return (hash_value *)layout_copy(layout_of(h), true); }
void hash_release(hash_value *h) { layout_release((pack *)h); }

size_t hash_count(const hash_value *h) { return layout_count(layout_of(h)); }
bool hash_is_compact(const hash_value *h) { return !holds_records(layout_of(h)); }
const char *hash_encoding(const hash_value *h) { return hash_is_compact(h) ? "ziplist" : "hashtable"; }
size_t hash_memory(const hash_value *h, size_t samples) { return layout_memory(layout_of(h), samples); }

bool hash_get(const hash_value *h, slice field, element_scratch *scratch, slice *value) {
    if (!hash_is_compact(h)) {
        const void *record = table_find(records_of(layout_of(h)), field);
        if (record) *value = record_payload(record);
        return record != NULL;
    }
    pack_item key = pack_item_of(field);
    const char *entry = pack_find_key(layout_of(h), &key);
    if (entry) *value = pack_read(entry + key.width, scratch->digits);
    return entry != NULL;
}

static bool put_record(table *records, slice field, slice value) {
    uint64_t hash = hash_bytes(field);
    void *old = table_find_hashed(records, field, hash);
    if (!old) {
        table_add_hashed(records, record_new(field, &value), hash);
        return true;
    }
    if (record_payload(old).len == value.len) {
        record_overwrite(old, value);
    } else {
        table_replace(records, old, record_new(field, &value), hash);
        mem_free(old);
    }
    return false;
}

static void append_pair(pack **p, const pack_item *key, const pack_item *item) {
    pack_write(pack_write(pack_splice(p, pack_end(*p), 0, key->width + item->width), key), item);
    (*p)->count++;
}

static bool pair_fits(const pack *p, slice field, slice value) {
    return max_size(field.len, value.len) <= (uint64_t)settings.hash_max_ziplist_value &&
           pack_can_take(p, field.len + value.len);
}

static bool put_packed(pack **p, slice field, slice value) {
    pack_item key = pack_item_of(field), item = pack_item_of(value);
    const char *entry = pack_find_key(*p, &key);
    if (entry) {
        entry += key.width;
        pack_write(pack_splice(p, entry, (size_t)(pack_after(entry) - entry), item.width), &item);
        return false;
    }
    append_pair(p, &key, &item);
    return true;
}

static COLD pack *unpack(pack *packed) {
    pack *big = records_new();
    hash_iterator it = hash_iterate((const hash_value *)packed);
    for (slice field, value; hash_next(&it, &field, &value);)
        table_add(records_to_change(big), record_new(field, &value));
    mem_free(packed);
    return big;
}

bool hash_put(hash_value **h, slice field, slice value) {
    pack *p = (pack *)*h;
    if (!holds_records(p) && !pair_fits(p, field, value)) p = unpack(p);
    bool added = holds_records(p) ? put_record(records_to_change(p), field, value) : put_packed(&p, field, value);
    if (!holds_records(p) && p->count > settings.hash_max_ziplist_entries) p = unpack(p);
    *h = (hash_value *)p;
    return added;
}

bool hash_try_append(hash_value **h, slice field, slice value) {
    pack *p = (pack *)*h;
    if (holds_records(p) || p->count >= settings.hash_max_ziplist_entries || !pair_fits(p, field, value)) return false;
    pack_item key = pack_item_of(field), item = pack_item_of(value);
    append_pair(&p, &key, &item);
    *h = (hash_value *)p;
    return true;
}

bool hash_remove(hash_value **h, slice field) {
    pack *p = (pack *)*h;
    if (holds_records(p)) return records_remove(p, field);
    pack_item key = pack_item_of(field);
    const char *entry = pack_find_key(p, &key);
    if (!entry) return false;
    pack_splice(&p, entry, (size_t)(pack_skip(entry, 2) - entry), 0);
    p->count--;
    *h = (hash_value *)p;
    return true;
}

bool hash_next(hash_iterator *it, slice *field, slice *value) {
    const pack *p = layout_of(it->hash);
    if (holds_records(p)) {
        const void *record = table_next(records_of(p), &it->place);
        if (!record) return false;
        *field = record_part(record);
        *value = record_payload(record);
        return true;
    }
    if (it->offset == p->size) return false;
    const char *field_entry = pack_start(p) + it->offset, *value_entry = pack_after(field_entry);
    *field = pack_read(field_entry, it->field_scratch.digits);
    *value = pack_read(value_entry, it->value_scratch.digits);
    it->offset = (size_t)(pack_after(value_entry) - pack_start(p));
    return true;
}

static void visit_record(void *context, void *record) {
    const record_visit *v = context;
    slice value = record_payload(record);
    v->visit(v->context, record_name(record), &value);
}

uint64_t hash_scan(const hash_value *h, uint64_t cursor, element_visitor *visit, void *context) {
    if (!hash_is_compact(h))
        return table_scan(records_of(layout_of(h)), cursor, visit_record, &(record_visit){visit, context});
    hash_iterator it = hash_iterate(h);
    for (slice field, value; hash_next(&it, &field, &value);) visit(context, field, &value);
    return 0;
}

void hash_digest(const hash_value *h, data_digest *d) {
    hash_iterator it = hash_iterate(h);
    for (slice field, value; hash_next(&it, &field, &value);) digest_fold_pair(d, field, value);
}
