/* The layouts of a hash. Private to types/.
 *
 * A compact hash is a pack of rows, whose count is in rows: a field and its value, and under TAG_TIMED the expiry or 0.
 * A big one is a record table, with a heap of its timed records. Either has the timed form only while it needs it. */
#pragma once

#include "types/hash.h"
#include "types/record.h"

enum { TAG_PAIRS, TAG_TIMED };

static inline const pack *layout_of(const hash_value *h) { return (const pack *)h; }
static inline size_t row_width(const pack *p) { return p->tag == TAG_TIMED ? 3 : 2; }
static inline const char *row_after(const pack *p, const char *row) { return pack_skip(row, row_width(p)); }

static inline int64_t row_expiry(const pack *p, const char *row) {
    int64_t stored = p->tag == TAG_TIMED ? pack_number(pack_skip(row, 2)) : 0;
    return stored ? stored : FIELD_NEVER_EXPIRES;
}

static inline int64_t record_expiry(const pack *p, const void *record) {
    const heap_node *node = record_node(record);
    return node && heap_holds(node) ? heap_due_of(expiries_of(p), node) : FIELD_NEVER_EXPIRES;
}
