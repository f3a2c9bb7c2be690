/* A set: a sorted array while it holds only integers, within set-max-intset-entries; otherwise packed while it is
 * small, and then a table. See element.h for the common rules. */
#pragma once

#include "ds/table.h"
#include "types/element.h"

typedef struct set_value set_value;

set_value *set_new(void);
set_value *set_copy(const set_value *s);
void set_release(set_value *s);
set_value *set_relocate(set_value *s, uint64_t *cursor);
void set_digest(const set_value *s, data_digest *d);

size_t set_count(const set_value *s);
/* True for "intset", whose members come in numeric order; false for "hashtable". */
bool set_is_integers(const set_value *s);
const char *set_encoding(const set_value *s);
/* Estimated from `samples` members; 0 means all. */
size_t set_memory(const set_value *s, size_t samples);

bool set_contains(const set_value *s, slice member);
/* A new set of what two sets of integers share. Quickest with the smaller one first. */
set_value *set_common_integers(const set_value *a, const set_value *b);
/* Returns false if it was there already. */
bool set_add(set_value **s, slice member);
/* For a member that is known to be absent, which saves the search. */
void set_add_absent(set_value **s, slice member);
/* `member` may be a slice that this set returned. */
bool set_remove(set_value **s, slice member);
/* The set must not be empty. */
slice set_random(const set_value *s, element_scratch *scratch);

typedef struct {
    const set_value *set;
    size_t offset;
    table_iterator place;
    element_scratch scratch;
} set_iterator;

static inline set_iterator set_iterate(const set_value *s) { return (set_iterator){.set = s}; }
bool set_next(set_iterator *it, slice *member);

/* As table_scan. A small set gives everything at once. */
uint64_t set_scan(const set_value *s, uint64_t cursor, element_visitor *visit, void *context);
