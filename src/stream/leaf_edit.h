/* Changes to one slot of a leaf. They keep the leaf's own counts and mark its path. What nearly every delivery and
 * acknowledgement does is inline; the rest is in leaf.c. */
#pragma once

#include "stream/leaf.h"

enum { NARROW_KEY_BITS = 32, NARROW_MAX_DELIVERIES = UINT16_MAX >> NARROW_FLAG_BITS };

ALWAYS_INLINE uint64_t leaf_relative_time(const pending_leaf *c, uint32_t owner, int64_t time) {
    return (uint64_t)time - (uint64_t)(owner == LEAF_NO_OWNER ? INT64_MIN : c->time_base);
}

ALWAYS_INLINE bool leaf_delivery_is_narrow(const pending_leaf *c, uint32_t owner, int64_t time, int64_t deliveries) {
    return leaf_relative_time(c, owner, time) <= UINT32_MAX && owner <= UINT16_MAX &&
           deliveries <= NARROW_MAX_DELIVERIES;
}

ALWAYS_INLINE bool leaf_is_narrow(const pending_leaf *c, const leaf_slot *slot) {
    return (slot->id.ms - c->page.base.ms) >> (NARROW_KEY_BITS - c->seq_bits) == 0 &&
           slot->id.seq >> c->seq_bits == 0 && leaf_delivery_is_narrow(c, slot->owner, slot->time, slot->deliveries);
}

ALWAYS_INLINE void leaf_store(pending_leaf *c, uint32_t index, const leaf_slot *slot) {
    if (unlikely(c->is_wide)) {
        c->slots.wide[index] = *slot;
        return;
    }
    c->slots.narrow[index] =
        (narrow_slot){(uint32_t)((slot->id.ms - c->page.base.ms) << c->seq_bits | slot->id.seq),
                      (uint32_t)leaf_relative_time(c, slot->owner, slot->time), (uint16_t)slot->owner,
                      (uint16_t)(slot->deliveries << NARROW_FLAG_BITS | slot->payload_gone * NARROW_GONE |
                                 slot->resting * NARROW_RESTING)};
}

ALWAYS_INLINE void leaf_count_in(pending_leaf *c, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(owner == LEAF_NO_OWNER)) c->released_count++;
    if (unlikely(time < c->oldest.value)) c->oldest = (leaf_extreme){time, 0};
    c->oldest.ties += time == c->oldest.value;
    if (unlikely(deliveries > c->most_deliveries.value)) c->most_deliveries = (leaf_extreme){deliveries, 0};
    c->most_deliveries.ties += deliveries == c->most_deliveries.value;
}

ALWAYS_INLINE void leaf_count_out(pending_leaf *c, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(owner == LEAF_NO_OWNER)) c->released_count--;
    c->oldest.ties -= time == c->oldest.value;
    c->most_deliveries.ties -= deliveries == c->most_deliveries.value;
}

/* `count` must be below LEAF_SLOTS. */
void leaf_insert(pending_leaf *c, uint32_t index, leaf_slot slot);

void leaf_close_gap(pending_leaf *c, uint32_t index);
void leaf_redeliver_anyhow(pending_leaf *c, uint32_t index, uint32_t owner, int64_t time, int64_t deliveries);

ALWAYS_INLINE void leaf_occupy(pending_leaf *c, uint32_t index, const leaf_slot *slot) {
    leaf_store(c, index, slot);
    c->count++;
    leaf_count_in(c, slot->owner, slot->time, slot->deliveries);
    tree_mark(&c->page);
}

/* Whether leaf_occupy can put this slot, whose ID is above all others, at the end. */
ALWAYS_INLINE bool leaf_has_place_for(const pending_leaf *c, const leaf_slot *slot) {
    return c->head + c->count < c->capacity && !c->is_wide && leaf_is_narrow(c, slot);
}

ALWAYS_INLINE void leaf_erase(pending_leaf *c, uint32_t index) {
    leaf_slot slot = leaf_slot_at(c, index);
    leaf_count_out(c, slot.owner, slot.time, slot.deliveries);
    if (unlikely(c->gone_count | c->resting_count)) {
        c->gone_count -= slot.payload_gone;
        c->resting_count -= slot.resting;
    }
    c->count--;
    if (likely(index == 0 && !c->is_wide)) {
        c->slots.narrow++;
        c->head++;
    } else {
        leaf_close_gap(c, index);
    }
    tree_mark(&c->page);
}

ALWAYS_INLINE void leaf_redeliver(pending_leaf *c, uint32_t index, uint32_t owner, int64_t time, int64_t deliveries) {
    if (unlikely(c->is_wide || !leaf_delivery_is_narrow(c, owner, time, deliveries))) {
        leaf_redeliver_anyhow(c, index, owner, time, deliveries);
        return;
    }
    narrow_slot *slot = &c->slots.narrow[index];
    leaf_count_out(c, slot->owner, leaf_time_at(c, index), slot->deliveries >> NARROW_FLAG_BITS);
    leaf_count_in(c, owner, time, deliveries);
    slot->time = (uint32_t)leaf_relative_time(c, owner, time);
    slot->owner = (uint16_t)owner;
    slot->deliveries = (uint16_t)(deliveries << NARROW_FLAG_BITS | (slot->deliveries & NARROW_FLAGS));
    tree_mark(&c->page);
}
