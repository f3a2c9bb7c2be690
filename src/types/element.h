/* What lists, hashes, sets and sorted sets have in common.
 *
 * - A small collection is one allocation, so a function that changes one takes the address of its pointer. Store the
 *   pointer again afterwards (db_set_value).
 * - Bytes that are given are copied, and must not lie in the collection that is changed.
 * - A slice that is returned is valid until the collection changes, or its scratch or iterator is used again.
 * - Any change invalidates iterators.
 * - A collection may be empty here. The keyspace must never hold an empty one.
 * - `relocate` does a few microseconds of defragmentation, and returns the collection's address. Its cursor is 0 at the
 *   start and at the end, and is safe with any value.
 * - `release` returns at once, and hands a big collection to base/reclaim. */
#pragma once

#include "base/digest.h"
#include "base/num.h"

/* Integers are stored as numbers; this is where one is spelled out again. */
typedef struct {
    char digits[NUM_INT_SIZE];
} element_scratch;

static inline slice element_spell(element_scratch *scratch, int64_t number) {
    return (slice){scratch->digits, (size_t)(num_format_i64(scratch->digits, number) - scratch->digits)};
}

/* Called by a scan. `value` is a hash's value or a score's text, and NULL for a set. */
typedef void element_visitor(void *context, slice element, const slice *value);
