#include "stream/holdings.h"

#include "base/mem.h"

enum { LINK_SIZE = sizeof(pending_leaf *), KEPT_CAPACITY = 8 };

static pending_leaf **links(const stream_consumer *owner) { return owner->leaves + owner->leaves_head; }

static void move_links(pending_leaf **to, pending_leaf *const *from, size_t count) {
    if (count) memmove((void *)to, (const void *)from, count * LINK_SIZE);
}

static uint32_t place_of(const stream_consumer *owner, const pending_leaf *leaf) {
    uint32_t low = 0, high = owner->leaf_count;
    if (!high || links(owner)[0] == leaf) return 0;
    if (stream_id_less(holdings_last(owner)->page.base, leaf->page.base)) return high;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (stream_id_less(links(owner)[middle]->page.base, leaf->page.base)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

pending_leaf *holdings_from(const stream_consumer *owner, const pending_leaf *leaf) {
    uint32_t place = place_of(owner, leaf);
    return place < owner->leaf_count ? links(owner)[place] : NULL;
}

static void refit(stream_consumer *owner) {
    uint32_t capacity = (owner->leaf_count + owner->leaf_count / 2 + 2) & ~1U;
    pending_leaf **moved = (pending_leaf **)mem_realloc_settled(NULL, capacity, LINK_SIZE);
    if (owner->leaves) move_links(moved, links(owner), owner->leaf_count);
    mem_free((void *)owner->leaves);
    owner->leaves = moved;
    owner->leaves_head = 0;
    owner->leaves_capacity = capacity;
}

void holdings_add(stream_consumer *owner, pending_leaf *leaf) {
    uint32_t place = place_of(owner, leaf);
    if (place < owner->leaf_count && links(owner)[place] == leaf) return;
    if (owner->leaves_head && place <= owner->leaf_count / 2) {
        owner->leaves_head--;
        move_links(links(owner), links(owner) + 1, place);
    } else {
        if (owner->leaves_head + owner->leaf_count == owner->leaves_capacity) refit(owner);
        move_links(links(owner) + place + 1, links(owner) + place, owner->leaf_count - place);
    }
    links(owner)[place] = leaf;
    owner->leaf_count++;
    leaf->owner_count++;
}

void holdings_remove(stream_consumer *owner, pending_leaf *leaf) {
    if (!owner->leaf_count) return;
    uint32_t place = links(owner)[owner->leaf_count - 1] == leaf ? owner->leaf_count - 1 : place_of(owner, leaf);
    if (place == owner->leaf_count || links(owner)[place] != leaf) return;
    owner->leaf_count--;
    leaf->owner_count--;
    if (2 * place < owner->leaf_count) {
        move_links(links(owner) + 1, links(owner), place);
        owner->leaves_head++;
    } else {
        move_links(links(owner) + place, links(owner) + place + 1, owner->leaf_count - place);
    }
    if (owner->leaves_capacity > KEPT_CAPACITY && owner->leaf_count < owner->leaves_capacity / 4) refit(owner);
}
