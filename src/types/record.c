#include "types/record.h"

#include "base/mem.h"
#include "base/reclaim.h"

static size_t part_size(slice bytes) { return bytes.len + (bytes.len < RECORD_TIMED ? 1 : 9); }

static char *put_part(char *at, slice bytes) {
    *at++ = (char)(bytes.len < RECORD_TIMED ? bytes.len : RECORD_LONG);
    if (bytes.len >= RECORD_TIMED) {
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

void *record_new_timed(slice name, slice payload) {
    record_timer *timer = mem_alloc(sizeof *timer + part_size(name) + part_size(payload));
    *timer = (record_timer){.mark = RECORD_TIMED};
    put_part(put_part((char *)(timer + 1), name), payload);
    return timer;
}

void record_overwrite(void *record, slice payload) {
    slice name = record_name(record);
    put_part((char *)name.ptr + name.len, payload);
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
    if (expiries_of(p) && !heap_drain_some(expiries_of(p))) return false;
    mem_free(expiries_of(p));
    mem_free(p);
    return true;
}

pack *layout_copy(const pack *p, bool with_payloads) {
    if (!holds_records(p)) return pack_copy(p);
    pack *copy = records_new();
    table_iterator it = {0};
    for (const char *record; (record = table_next(records_of(p), &it));) {
        slice payload = with_payloads ? record_payload(record) : SLICE("");
        table_add(records_to_change(copy), record_new(record_name(record), with_payloads ? &payload : NULL));
    }
    return copy;
}

void layout_release(pack *p) {
    if (holds_records(p)) {
        reclaim(p, records_free_some);
    } else {
        pack_free(p);
    }
}

size_t layout_memory(const pack *p, size_t samples) {
    if (!holds_records(p)) return p->lodged ? 0 : mem_size_of(p);
    const table *t = records_of(p);
    size_t sampled = samples ? min_size(samples, table_count(t)) : table_count(t), bytes = 0;
    table_iterator it = {0};
    for (size_t i = 0; i < sampled; i++) bytes += mem_size_of(table_next(t, &it));
    if (sampled < table_count(t)) bytes = (size_t)((double)bytes / (double)sampled * (double)table_count(t));
    if (expiries_of(p)) bytes += mem_size_of(expiries_of(p)) + heap_memory(expiries_of(p));
    return mem_size_of(p) + table_memory(t) + bytes;
}

static void *relocate_record(void *expiries, void *record) {
    void *moved = mem_relocate(record);
    if (moved != record && record_node(moved) && heap_holds(record_node(moved)))
        heap_node_moved(expiries, record_node(moved));
    return moved;
}

/* The cursor's top bit says that the table is done, and the heap is in hand. */
pack *layout_relocate(pack *p, uint64_t *cursor) {
    const uint64_t in_heap = UINT64_C(1) << 63;
    if (*cursor == 0 && !p->lodged) p = mem_relocate(p);
    record_table *t = holds_records(p) ? (record_table *)p : NULL;
    if (t && !(*cursor & in_heap)) {
        *cursor = table_relocate(&t->records, *cursor, relocate_record, t->expiries);
        if (*cursor) return p;
        t->expiries = mem_relocate(t->expiries);
    }
    *cursor = t && t->expiries ? heap_relocate(t->expiries, *cursor & ~in_heap) : 0;
    if (*cursor) *cursor |= in_heap;
    return p;
}
