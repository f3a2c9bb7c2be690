/* One chunk of a list: packed entries with spare room at both ends. Its size follows list-max-ziplist-size; an element
 * that is larger gets a chunk of its own. Functions that take a chunk's address may move it. Private to types/. */
#pragma once

#include "types/list.h"
#include "types/list_entry.h"

typedef struct {
    uint32_t count; /* never UINT32_MAX, which marks a list of several chunks */
    uint32_t start, end, capacity;
    char bytes[];
} list_chunk;

static inline const char *list_chunk_start(const list_chunk *c) { return c->bytes + c->start; }
static inline const char *list_chunk_end(const list_chunk *c) { return c->bytes + c->end; }
static inline size_t list_chunk_used(const list_chunk *c) { return c->end - c->start; }
/* `index` may be the count. */
const char *list_chunk_seek(const list_chunk *c, size_t index);

/* Empty, with about `room` bytes for pushes at `end`. Free it with mem_free. */
list_chunk *list_chunk_new(size_t room, list_end end);
/* A chunk wastes half an element at its end. Where elements like `item` make that much, this gives an empty chunk of a
 * few times the usual size, and otherwise NULL. */
list_chunk *list_chunk_new_wide(const pack_item *item, list_end end);
/* A copy of the entries from `index` on. */
list_chunk *list_chunk_copy_from(const list_chunk *c, size_t index);

/* These return false, with nothing changed, if the chunk would be too large. */
bool list_chunk_push(list_chunk **c, list_end end, const pack_item *item);
/* Puts `item` at `index`, before the entry there or in its place. */
bool list_chunk_put(list_chunk **c, size_t index, bool replace, const pack_item *item);

bool list_chunk_may_hold(size_t count, size_t bytes);
/* DEBUG QUICKLIST-PACKED-THRESHOLD: a further limit on what several elements may take together. */
extern size_t list_chunk_most_shared_bytes;
/* The entries of both must be within that. */
void list_chunk_append(list_chunk **c, const list_chunk *next);

bool list_chunk_find(const list_chunk *c, const pack_item *item, size_t *index);
void list_chunk_drop(list_chunk **c, list_end end, size_t count);
size_t list_chunk_remove_equal(list_chunk **c, const pack_item *item, list_end from, size_t limit);
