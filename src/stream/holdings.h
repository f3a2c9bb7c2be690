/* The index from a consumer to the chunks that hold its pending entries: 8 bytes for each, so that one consumer among
 * thousands reads its history without scanning the others'. The engine's own. */
#pragma once

#include "stream/chunk.h"
#include "stream/group.h"

static inline pending_chunk *holdings_last(const stream_consumer *owner) {
    return owner->chunk_count ? owner->chunks[owner->chunks_head + owner->chunk_count - 1] : NULL;
}

/* Each does nothing if that is already so. They keep the chunk's `owner_count`. */
void holdings_add(stream_consumer *owner, pending_chunk *chunk);
void holdings_remove(stream_consumer *owner, pending_chunk *chunk);

/* The first of its chunks that is not before `chunk`, or NULL. */
pending_chunk *holdings_from(const stream_consumer *owner, const pending_chunk *chunk);
