/* What big hashes, sets and sorted sets are made of: a table of records, each one allocation that holds a name and a
 * payload (a field's value, a score, or for a set nothing at all). Private to types/. */
#pragma once

#include "ds/heap.h"
#include "ds/pack.h"
#include "ds/table.h"
#include "types/element.h"

/* The pack.tag of a record table. Other tags are each type's own. */
enum { TAG_RECORDS = PACK_TAG_OTHER, RECORD_TIMED = UINT8_MAX - 1, RECORD_LONG = UINT8_MAX };

typedef struct {
    pack header; /* only its tag is used */
    table records;
    heap *expiries; /* of a hash's timed records; NULL while none has one */
} record_table;

/* What stands before the name in a record that has been given a time. */
typedef struct {
    uint8_t mark; /* RECORD_TIMED */
    heap_node node;
} record_timer;

/* A length is one byte, or RECORD_LONG and eight more. A timer is passed over. */
ALWAYS_INLINE slice record_part(const char *at) {
    if (likely((uint8_t)*at < RECORD_TIMED)) return (slice){at + 1, (uint8_t)*at};
    if ((uint8_t)*at == RECORD_TIMED) at += sizeof(record_timer);
    return (uint8_t)*at != RECORD_LONG ? (slice){at + 1, (uint8_t)*at} : (slice){at + 9, load_le64(at + 1)};
}

ALWAYS_INLINE slice record_payload(const void *record) {
    slice name = record_part(record);
    return record_part(name.ptr + name.len);
}

slice record_name(const void *record);

/* `payload` may be NULL, for a record that has none. Free it with mem_free. */
void *record_new(slice name, const slice *payload);
/* The same with a timer, which is in no heap yet. */
void *record_new_timed(slice name, slice payload);
/* NULL if it has no timer. */
static inline heap_node *record_node(const void *record) {
    return *(const uint8_t *)record == RECORD_TIMED ? &((record_timer *)record)->node : NULL;
}
static inline void *record_of_node(heap_node *node) { return container_of(node, record_timer, node); }
/* `payload` must be as long as the one that it replaces. */
void record_overwrite(void *record, slice payload);

static inline record_table record_table_empty(void) {
    return (record_table){.header.tag = TAG_RECORDS, .records = TABLE_OF(record_name)};
}

/* These take the header of a record table. */
static inline bool holds_records(const pack *p) { return p->tag == TAG_RECORDS; }
static inline const table *records_of(const pack *p) { return &((const record_table *)p)->records; }
static inline table *records_to_change(pack *p) { return &((record_table *)p)->records; }

static inline heap *expiries_of(const pack *p) { return ((const record_table *)p)->expiries; }

pack *records_new(void);
bool records_remove(pack *p, slice name);
/* A reclaim_step that ends by freeing `p`. */
bool records_free_some(void *p);

/* These take a record table or a plain pack. */
static inline size_t layout_count(const pack *p) {
    return holds_records(p) ? table_count(records_of(p)) : pack_count(p);
}
/* The copy has no times. */
pack *layout_copy(const pack *p, bool with_payloads);
void layout_release(pack *p);
size_t layout_memory(const pack *p, size_t samples);
pack *layout_relocate(pack *p, uint64_t *cursor);

/* The context of a table_scan on behalf of an element_visitor. */
typedef struct {
    element_visitor *visit;
    void *context;
} record_visit;
