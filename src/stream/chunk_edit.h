/* Changes to one slot of a chunk. They keep the chunk's own counts and mark its path. What nearly every delivery and
 * acknowledgement does is inline; the rest is in chunk.c. */
#pragma once

#include "stream/chunk.h"

enum { NARROW_KEY_BITS = 32, NARROW_MAX_DELIVERIES = UINT16_MAX >> 1 };

ALWAYS_INLINE uint64_t chunk_relative_time(const pending_chunk *c, uint32_t owner, int64_t time) {
    return (uint64_t)time - (uint64_t)(owner == CHUNK_NO_OWNER ? INT64_MIN : c->time_base);
}

ALWAYS_INLINE bool chunk_delivery_is_narrow(const pending_chunk *c, uint32_t owner, int64_t time, int64_t deliveries) {
    return chunk_relative_time(c, owner, time) <= UINT32_MAX && owner <= UINT16_MAX &&
           deliveries <= NARROW_MAX_DELIVERIES;
}

ALWAYS_INLINE bool chunk_is_narrow(const pending_chunk *c, const chunk_slot *slot) {
    return (slot->id.ms - c->page.base.ms) >> (NARROW_KEY_BITS - c->seq_bits) == 0 &&
           slot->id.seq >> c->seq_bits == 0 && chunk_delivery_is_narrow(c, slot->owner, slot->time, slot->deliveries);
}

ALWAYS_INLINE void chunk_store(pending_chunk *c, uint32_t index, const chunk_slot *slot) {
    if (unlikely(c->is_wide)) {
        c->slots.wide[index] = *slot;
        return;
    }
    c->slots.narrow[index] =
        (narrow_slot){(uint32_t)((slot->id.ms - c->page.base.ms) << c->seq_bits | slot->id.seq),
                      (uint32_t)chunk_relative_time(c, slot->owner, slot->time), (uint16_t)slot->owner,
                      (uint16_t)(slot->deliveries << 1 | slot->payload_gone)};
}

ALWAYS_INLINE void chunk_count_in(pending_chunk *c, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(owner == CHUNK_NO_OWNER)) c->released_count++;
    if (unlikely(time < c->oldest.value)) c->oldest = (chunk_extreme){time, 0};
    c->oldest.ties += time == c->oldest.value;
    if (unlikely(deliveries > c->most_deliveries.value)) c->most_deliveries = (chunk_extreme){deliveries, 0};
    c->most_deliveries.ties += deliveries == c->most_deliveries.value;
}

ALWAYS_INLINE void chunk_count_out(pending_chunk *c, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(owner == CHUNK_NO_OWNER)) c->released_count--;
    c->oldest.ties -= time == c->oldest.value;
    c->most_deliveries.ties -= deliveries == c->most_deliveries.value;
}

/* `count` must be below CHUNK_SLOTS. */
void chunk_insert(pending_chunk *c, uint32_t index, chunk_slot slot);

void chunk_close_gap(pending_chunk *c, uint32_t index);
void chunk_redeliver_anyhow(pending_chunk *c, uint32_t index, uint32_t owner, int64_t time, int64_t deliveries);

ALWAYS_INLINE void chunk_occupy(pending_chunk *c, uint32_t index, const chunk_slot *slot) {
    chunk_store(c, index, slot);
    c->count++;
    chunk_count_in(c, slot->owner, slot->time, slot->deliveries);
    tree_mark(&c->page);
}

/* Whether chunk_occupy can put this slot, whose ID is above all others, at the end. */
ALWAYS_INLINE bool chunk_has_place_for(const pending_chunk *c, const chunk_slot *slot) {
    return c->head + c->count < c->capacity && !c->is_wide && chunk_is_narrow(c, slot);
}

ALWAYS_INLINE void chunk_erase(pending_chunk *c, uint32_t index) {
    chunk_slot slot = chunk_slot_at(c, index);
    chunk_count_out(c, slot.owner, slot.time, slot.deliveries);
    c->gone_count -= slot.payload_gone;
    c->count--;
    if (likely(index == 0 && !c->is_wide)) {
        c->slots.narrow++;
        c->head++;
    } else {
        chunk_close_gap(c, index);
    }
    tree_mark(&c->page);
}

ALWAYS_INLINE void chunk_redeliver(pending_chunk *c, uint32_t index, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(c->is_wide || !chunk_delivery_is_narrow(c, owner, time, deliveries))) {
        chunk_redeliver_anyhow(c, index, owner, time, deliveries);
        return;
    }
    narrow_slot *slot = &c->slots.narrow[index];
    chunk_count_out(c, slot->owner, chunk_time_at(c, index), slot->deliveries >> 1);
    chunk_count_in(c, owner, time, deliveries);
    slot->time = (uint32_t)chunk_relative_time(c, owner, time);
    slot->owner = (uint16_t)owner;
    slot->deliveries = (uint16_t)(deliveries << 1 | (slot->deliveries & 1));
    tree_mark(&c->page);
}
