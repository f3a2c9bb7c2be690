/* Compressed chunks, for the inside of a list under list-compress-depth. A cold chunk keeps its count, and nothing but
 * these functions and mem_free may be used on the rest. They take plain chunks too. Private to types/. */
#pragma once

#include "types/list_chunk.h"

/* In place of `start`. Then `end` is the size of the entries, and `capacity` that of the bytes that stand for them. */
#define LIST_COLD UINT32_MAX

/* The analyzer loses track of the slots that row_new copies. NOLINTNEXTLINE(clang-analyzer-core.NullDereference) */
static inline bool list_chunk_is_cold(const list_chunk *c) { return c->start == LIST_COLD; }
static inline size_t list_chunk_plain_size(const list_chunk *c) {
    return list_chunk_is_cold(c) ? c->end : list_chunk_used(c);
}

/* Leaves it as it is if compression would gain little. */
void list_chunk_freeze(list_chunk **c);
void list_chunk_thaw(list_chunk **c);
list_chunk *list_chunk_clone(const list_chunk *c);

const list_chunk *list_chunk_view_cold(const list_chunk *c);
/* A plain chunk with the same entries, valid until another cold one is viewed. Viewing it again costs nothing. */
static inline const list_chunk *list_chunk_view(const list_chunk *c) {
    return unlikely(list_chunk_is_cold(c)) ? list_chunk_view_cold(c) : c;
}
