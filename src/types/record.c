#include "types/record.h"

#include "base/mem.h"
#include "base/reclaim.h"

static size_t part_size(slice bytes) { return bytes.len + (bytes.len < RECORD_LONG ? 1 : 9); }

static char *put_part(char *at, slice bytes) {
    *at++ = (char)min_size(bytes.len, RECORD_LONG);
    if (bytes.len >= RECORD_LONG) {
        store_le64(at, bytes.len);
        at += 8;
    }
    return copy_bytes(at, bytes.ptr, bytes.len);
}

slice record_name(const void *record) { return record_part(record); }

void *record_new(slice name, const slice *payload) {
    char *record = mem_alloc(part_size(name) + (payload ? part_size(*payload) : 0));
    char *after_name = put_part(record, name);
    if (payload) put_part(after_name, *payload);
    return record;
}

void record_overwrite(void *record, slice payload) {
    put_part((char *)record + part_size(record_name(record)), payload);
}

pack *records_new(void) {
    record_table *t = mem_alloc(sizeof *t);
    *t = record_table_empty();
    return &t->header;
}

bool records_remove(pack *p, slice name) {
    void *record = table_remove(records_to_change(p), name);
    if (!record) return false;
    mem_free(record);
    return true;
}

bool records_free_some(void *p) {
    if (!table_drain_some(records_to_change(p), mem_free)) return false;
    mem_free(p);
    return true;
}

pack *layout_copy(const pack *p, bool with_payloads) {
    if (!holds_records(p)) return pack_copy(p);
    pack *copy = records_new();
    table_iterator it = {0};
    for (const char *record; (record = table_next(records_of(p), &it));) {
        slice last = with_payloads ? record_payload(record) : record_name(record);
        table_add(records_to_change(copy), mem_dup(record, (size_t)(last.ptr + last.len - record)));
    }
    return copy;
}

void layout_release(pack *p) {
    if (holds_records(p)) {
        reclaim(p, records_free_some);
    } else {
        mem_free(p);
    }
}

size_t layout_memory(const pack *p, size_t samples) {
    if (!holds_records(p)) return mem_size_of(p);
    const table *t = records_of(p);
    size_t sampled = samples ? min_size(samples, table_count(t)) : table_count(t), bytes = 0;
    table_iterator it = {0};
    for (size_t i = 0; i < sampled; i++) bytes += mem_size_of(table_next(t, &it));
    if (sampled < table_count(t)) bytes = (size_t)((double)bytes / (double)sampled * (double)table_count(t));
    return mem_size_of(p) + table_memory(t) + bytes;
}
