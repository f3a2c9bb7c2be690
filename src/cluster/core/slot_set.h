/* A set of slots, laid out as on the bus. All zero is empty. */
#pragma once

#include "base/slot.h"

typedef struct {
    uint8_t bits[SLOT_COUNT / 8];
} slot_set;

static inline bool slot_set_has(const slot_set *set, unsigned slot) { return set->bits[slot / 8] >> slot % 8 & 1; }

static inline void slot_set_put(slot_set *set, unsigned slot, bool member) {
    set->bits[slot / 8] = (uint8_t)((set->bits[slot / 8] & ~(1U << slot % 8)) | (unsigned)member << slot % 8);
}

/* The first member from `slot` on, or SLOT_COUNT. */
static inline unsigned slot_set_next(const slot_set *set, unsigned slot) {
    for (; slot < SLOT_COUNT; slot = (slot | 63) + 1) {
        uint64_t rest = load_le64(set->bits + slot / 64 * 8) >> slot % 64;
        if (rest) return slot + (unsigned)__builtin_ctzll(rest);
    }
    return SLOT_COUNT;
}

#define slot_set_each(slot, set)                                                                                       \
    for (unsigned(slot) = slot_set_next(set, 0); (slot) < SLOT_COUNT; (slot) = slot_set_next(set, (slot) + 1))
