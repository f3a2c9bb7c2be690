/* A list: an array of packed chunks, or a single chunk while it is small. See element.h for the common rules.
 * Work at the ends is O(1); reaching an index skips whole chunks from the nearer end.
 *
 * Under list-compress-depth the inner chunks are compressed. A slice of an inner element then lasts only until any list
 * is used again. */
#pragma once

#include "types/element.h"

typedef struct list_value list_value;
typedef enum { LIST_HEAD, LIST_TAIL } list_end;

list_value *list_new(void);
list_value *list_copy(const list_value *l);
void list_release(list_value *l);
list_value *list_relocate(list_value *l, uint64_t *cursor);
void list_digest(const list_value *l, data_digest *d);

size_t list_count(const list_value *l);
const char *list_encoding(const list_value *l);
/* Exact, whatever `samples` is. */
size_t list_memory(const list_value *l, size_t samples);
/* For DEBUG OBJECT: how many chunks there are, and the bytes of their elements. */
size_t list_chunk_count(const list_value *l);
size_t list_packed_bytes(const list_value *l);

void list_push(list_value **l, list_end end, slice element);
/* Drops `count` elements, at most list_count, from one end. */
void list_drop(list_value **l, list_end end, size_t count);

/* `index` is below list_count; list_insert also takes list_count itself. */
slice list_get(const list_value *l, size_t index, element_scratch *scratch);
void list_replace(list_value **l, size_t index, slice element);
void list_insert(list_value **l, size_t index, slice element);

/* The index of the first element equal to `element`. */
bool list_find(const list_value *l, slice element, size_t *index);
/* Removes up to `limit` elements equal to `element`, those nearest to `from` first. Returns how many. */
size_t list_remove_equal(list_value **l, slice element, list_end from, size_t limit);

typedef struct {
    const list_value *list;
    const char *bytes;
    size_t index, at, stop;
    bool backward, cold;
    element_scratch scratch;
} list_iterator;

/* Starts at `index`, and goes toward the tail or backward. An index past the end gives nothing. */
list_iterator list_iterate(const list_value *l, size_t index, bool backward);
bool list_next(list_iterator *it, slice *element);
