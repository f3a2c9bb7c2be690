#include "stream/holdings.h"

#include "base/mem.h"

enum { LINK_SIZE = sizeof(pending_chunk *), KEPT_CAPACITY = 8 };

static pending_chunk **links(const stream_consumer *owner) { return owner->chunks + owner->chunks_head; }

static void move_links(pending_chunk **to, pending_chunk *const *from, size_t count) {
    if (count) memmove((void *)to, (const void *)from, count * LINK_SIZE);
}

static uint32_t place_of(const stream_consumer *owner, const pending_chunk *chunk) {
    uint32_t low = 0, high = owner->chunk_count;
    if (!high || links(owner)[0] == chunk) return 0;
    if (stream_id_less(holdings_last(owner)->page.base, chunk->page.base)) return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (stream_id_less(links(owner)[middle]->page.base, chunk->page.base)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

pending_chunk *holdings_from(const stream_consumer *owner, const pending_chunk *chunk) {
    uint32_t place = place_of(owner, chunk);
    return place < owner->chunk_count ? links(owner)[place] : NULL;
}

static void refit(stream_consumer *owner) {
    uint32_t capacity = (owner->chunk_count + owner->chunk_count / 2 + 2) & ~1U;
    pending_chunk **moved = (pending_chunk **)mem_realloc_array(NULL, capacity, LINK_SIZE);
    if (owner->chunks) move_links(moved, links(owner), owner->chunk_count);
    mem_free((void *)owner->chunks);
    owner->chunks = moved;
    owner->chunks_head = 0;
    owner->chunks_capacity = capacity;
}

void holdings_add(stream_consumer *owner, pending_chunk *chunk) {
    uint32_t place = place_of(owner, chunk);
    if (place < owner->chunk_count && links(owner)[place] == chunk) return;
    if (owner->chunks_head && place <= owner->chunk_count / 2) {
        owner->chunks_head--;
        move_links(links(owner), links(owner) + 1, place);
    } else {
        if (owner->chunks_head + owner->chunk_count == owner->chunks_capacity) refit(owner);
        move_links(links(owner) + place + 1, links(owner) + place, owner->chunk_count - place);
    }
    links(owner)[place] = chunk;
    owner->chunk_count++;
    chunk->owner_count++;
}

void holdings_remove(stream_consumer *owner, pending_chunk *chunk) {
    if (!owner->chunk_count) return;
    uint32_t place = links(owner)[owner->chunk_count - 1] == chunk ? owner->chunk_count - 1 : place_of(owner, chunk);
    if (place == owner->chunk_count || links(owner)[place] != chunk) return;
    owner->chunk_count--;
    chunk->owner_count--;
    if (2 * place < owner->chunk_count) {
        move_links(links(owner) + 1, links(owner), place);
        owner->chunks_head++;
    } else {
        move_links(links(owner) + place, links(owner) + place + 1, owner->chunk_count - place);
    }
    if (owner->chunks_capacity > KEPT_CAPACITY && owner->chunk_count < owner->chunks_capacity / 4) refit(owner);
}
