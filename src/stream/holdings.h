/* The index from a consumer to the leaves that hold its pending entries: 8 bytes for each, so that one consumer among
 * thousands reads its history without scanning the others'. The engine's own. */
#pragma once

#include "stream/group.h"
#include "stream/leaf.h"

static inline pending_leaf *holdings_last(const stream_consumer *owner) {
    return owner->leaf_count ? owner->leaves[owner->leaves_head + owner->leaf_count - 1] : NULL;
}

/* Each does nothing if that is already so. They keep the leaf's `owner_count`. */
void holdings_add(stream_consumer *owner, pending_leaf *leaf);
void holdings_remove(stream_consumer *owner, pending_leaf *leaf);

/* The first of its leaves that is not before `leaf`, or NULL. */
pending_leaf *holdings_from(const stream_consumer *owner, const pending_leaf *leaf);
