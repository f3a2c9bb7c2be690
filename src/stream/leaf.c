#include "stream/leaf_edit.h"

#include "base/mem.h"
#include "base/panic.h"

static size_t slot_size(const pending_leaf *c) { return c->is_wide ? sizeof(leaf_slot) : sizeof(narrow_slot); }
static char *slot_address(const pending_leaf *c, ptrdiff_t index) {
    return (char *)c->slots.narrow + index * (ptrdiff_t)slot_size(c);
}
static unsigned bit_count(uint64_t value) { return value ? 64 - (unsigned)__builtin_clzll(value) : 0; }

void leaf_settle(pending_leaf *c) {
    pending_leaf sums = {.oldest.value = INT64_MAX, .most_deliveries.value = -1};
    for (uint32_t i = 0; i < c->count; i++) {
        leaf_slot slot = leaf_slot_at(c, i);
        leaf_count_in(&sums, slot.owner, slot.time, slot.deliveries);
        sums.gone_count += slot.payload_gone;
        sums.resting_count += slot.resting;
    }
    c->oldest = sums.oldest;
    c->most_deliveries = sums.most_deliveries;
    c->released_count = sums.released_count;
    c->gone_count = sums.gone_count;
    c->resting_count = sums.resting_count;
}

/* Chooses the bases so that these slots are narrow if they can be, with room to spare for later ones, and with
 * `room_below` for earlier ones too. */
static void choose_layout(pending_leaf *c, const leaf_slot *slots, uint32_t count, bool room_below) {
    uint64_t seqs = 0;
    int64_t earliest = INT64_MAX, latest = 0;
    for (uint32_t i = 0; i < count; i++) {
        seqs |= slots[i].id.seq;
        if (slots[i].owner == LEAF_NO_OWNER) continue;
        earliest = min_i64(earliest, slots[i].time);
        latest = max_i64(latest, slots[i].time);
    }
    /* The times sit in the middle of the 32-bit range. Of the spare key bits, two thirds go to the ms. */
    if (earliest <= latest) c->time_base = earliest - max_i64((int64_t)UINT32_MAX - (latest - earliest), 0) / 2;
    unsigned needed = bit_count(seqs) + bit_count(slots[count - 1].id.ms - slots[0].id.ms);
    c->is_wide = needed > NARROW_KEY_BITS;
    c->seq_bits = c->is_wide ? 0 : (uint8_t)(bit_count(seqs) + (NARROW_KEY_BITS - needed) / 3);
    stream_id base = slots[0].id;
    if (room_below && !c->is_wide) {
        uint64_t spare_ms =
            ((UINT64_C(1) << (NARROW_KEY_BITS - c->seq_bits)) - 1 - (slots[count - 1].id.ms - base.ms)) / 2;
        if (spare_ms < base.ms) base = (stream_id){base.ms - spare_ms, 0};
    }
    tree_set_base(&c->page, base);
    for (uint32_t i = 0; i < count && !c->is_wide; i++) c->is_wide = !leaf_is_narrow(c, &slots[i]);
}

static void free_slots(pending_leaf *c) {
    if (c->slots.narrow) mem_free(slot_address(c, -c->head));
}

static void fill(pending_leaf *c, const leaf_slot *slots, uint32_t count, uint32_t capacity, bool room_below) {
    require(count > 0 && count <= capacity && capacity <= LEAF_SLOTS);
    free_slots(c);
    choose_layout(c, slots, count, room_below);
    c->slots.narrow = mem_alloc(capacity * slot_size(c));
    c->head = 0;
    c->count = (uint16_t)count;
    c->capacity = (uint16_t)capacity;
    for (uint32_t i = 0; i < count; i++) leaf_store(c, i, &slots[i]);
    leaf_settle(c);
    tree_mark(&c->page);
}

void leaf_fill(pending_leaf *c, const leaf_slot *slots, uint32_t count, uint32_t capacity) {
    fill(c, slots, count, capacity, false);
}

pending_leaf *leaf_new(const leaf_slot *slots, uint32_t count, uint32_t capacity) {
    pending_leaf *c = mem_alloc(sizeof *c);
    *c = (pending_leaf){0};
    leaf_fill(c, slots, count, capacity);
    return c;
}

uint32_t leaf_unpack(const pending_leaf *c, leaf_slot *out) {
    for (uint32_t i = 0; i < c->count; i++) out[i] = leaf_slot_at(c, i);
    return c->count;
}

void leaf_free(tree_page *page) {
    free_slots(leaf_of(page));
    mem_free(page);
}

size_t leaf_memory(const pending_leaf *c) { return mem_size_of(c) + c->capacity * slot_size(c) + sizeof(tree_row); }

uint32_t leaf_search(const pending_leaf *c, stream_id id) {
    if (!stream_id_less(leaf_id_at(c, 0), id)) return 0;
    uint32_t below = 0;
    if (unlikely(c->is_wide)) {
        for (uint32_t left = c->count; left > 1; left -= left / 2) {
            if (stream_id_less(c->slots.wide[below + left / 2].id, id)) below += left / 2;
        }
        return below + 1;
    }
    uint64_t ms = id.ms - c->page.base.ms, seq_limit = UINT64_C(1) << c->seq_bits;
    if (ms >> (NARROW_KEY_BITS - c->seq_bits)) return c->count;
    uint64_t key = (ms << c->seq_bits) + (id.seq < seq_limit ? id.seq : seq_limit);
    for (uint32_t left = c->count; left > 1; left -= left / 2) {
        below += c->slots.narrow[below + left / 2].key < key ? left / 2 : 0;
    }
    return below + 1;
}

uint32_t leaf_find(const pending_leaf *c, uint32_t from, uint32_t owner, int64_t due_by) {
    for (uint32_t i = from; i < c->count; i++) {
        /* Narrow slots are passed over on one column, in a tight loop. */
        const narrow_slot *slot = c->slots.narrow;
        if (!c->is_wide && owner != LEAF_ANY_OWNER) {
            while (i < c->count - 1U && slot[i].owner != owner) i++;
        } else if (!c->is_wide && !c->released_count && due_by >= c->time_base) {
            uint64_t latest = leaf_relative_time(c, LEAF_ANY_OWNER, due_by);
            while (i < c->count - 1U && slot[i].time > latest) i++;
        }
        if (leaf_matches(c, i, owner, due_by)) return i;
    }
    return c->count;
}

bool leaf_has_owner(const pending_leaf *c, uint32_t owner, uint32_t near) {
    return leaf_find(c, near, owner, INT64_MAX) < c->count || (near && leaf_find(c, 0, owner, INT64_MAX) < c->count);
}

static NOINLINE void refill_with(pending_leaf *c, uint32_t index, const leaf_slot *slot, bool inserted) {
    leaf_slot slots[LEAF_SLOTS];
    uint32_t count = leaf_unpack(c, slots);
    if (inserted) memmove(slots + index + 1, slots + index, (count++ - index) * sizeof *slots);
    slots[index] = *slot;
    /* Where one ID comes below all others, more will. */
    bool room_below = stream_id_less(slot->id, c->page.base) && !tree_previous(&c->page);
    fill(c, slots, count, (uint32_t)max_size(count, c->capacity), room_below);
}

static NOINLINE void make_room_at_end(pending_leaf *c) {
    char *start = slot_address(c, -c->head);
    memmove(start, c->slots.narrow, c->count * slot_size(c));
    c->head = 0;
    if (c->capacity < LEAF_SLOTS && 2 * c->count > c->capacity) {
        c->capacity = (uint16_t)min_size(2 * (size_t)c->capacity, LEAF_SLOTS);
        start = mem_realloc(start, c->capacity * slot_size(c));
    }
    c->slots.narrow = (narrow_slot *)(void *)start;
}

void leaf_insert(pending_leaf *c, uint32_t index, leaf_slot slot) {
    require(c->count < LEAF_SLOTS && index <= c->count);
    if (c->head + c->count == c->capacity) make_room_at_end(c);
    if (stream_id_less(slot.id, c->page.base) || (!c->is_wide && !leaf_is_narrow(c, &slot))) {
        refill_with(c, index, &slot, true);
        return;
    }
    memmove(slot_address(c, index + 1), slot_address(c, index), (c->count - index) * slot_size(c));
    leaf_occupy(c, index, &slot);
}

void leaf_close_gap(pending_leaf *c, uint32_t index) {
    if (index <= c->count / 2U) {
        memmove(slot_address(c, 1), slot_address(c, 0), index * slot_size(c));
        c->slots.narrow = (narrow_slot *)(void *)slot_address(c, 1);
        c->head++;
    } else {
        memmove(slot_address(c, index), slot_address(c, index + 1), (c->count - index) * slot_size(c));
    }
}

void leaf_redeliver_anyhow(pending_leaf *c, uint32_t index, uint32_t owner, int64_t time, int64_t deliveries) {
    leaf_slot old = leaf_slot_at(c, index), slot = {old.id, time, deliveries, owner, old.payload_gone, old.resting};
    if (!c->is_wide) {
        refill_with(c, index, &slot, false);
        return;
    }
    leaf_count_out(c, old.owner, old.time, old.deliveries);
    leaf_count_in(c, owner, time, deliveries);
    c->slots.wide[index] = slot;
    tree_mark(&c->page);
}

void leaf_set_payload_gone(pending_leaf *c, uint32_t index, bool gone) {
    leaf_slot slot = leaf_slot_at(c, index);
    c->gone_count = (uint16_t)(c->gone_count + gone - slot.payload_gone);
    slot.payload_gone = gone;
    leaf_store(c, index, &slot);
    tree_mark(&c->page);
}

void leaf_set_resting(pending_leaf *c, uint32_t index, bool resting) {
    leaf_slot slot = leaf_slot_at(c, index);
    c->resting_count = (uint16_t)(c->resting_count + resting - slot.resting);
    slot.resting = resting;
    leaf_store(c, index, &slot);
    tree_mark(&c->page);
}

static tree_summary summarize_slots(pending_leaf *c) {
    if (leaf_is_stale(c)) leaf_settle(c);
    int64_t oldest = c->oldest.value;
    tree_summary sum = {.count = c->count,
                        .oldest = oldest,
                        .oldest_with_payload = oldest,
                        .oldest_owned = oldest,
                        .most_deliveries = c->most_deliveries.value};
    if (!c->gone_count && !c->released_count && !c->resting_count) return sum;
    sum.oldest = sum.oldest_with_payload = sum.oldest_owned = INT64_MAX;
    for (uint32_t i = 0; i < c->count; i++) {
        leaf_slot slot = leaf_slot_at(c, i);
        if (!slot.resting) sum.oldest = min_i64(sum.oldest, slot.time);
        if (!slot.resting && !slot.payload_gone) sum.oldest_with_payload = min_i64(sum.oldest_with_payload, slot.time);
        if (slot.owner != LEAF_NO_OWNER) sum.oldest_owned = min_i64(sum.oldest_owned, slot.time);
    }
    return sum;
}

tree_summary leaf_summarize(tree_page *part) {
    if (!part->height) return summarize_slots(leaf_of(part));
    const tree_node *node = tree_node_of(part);
    tree_summary sum = node->rows[0].summary;
    for (const tree_row *row = node->rows + 1; row < node->rows + node->count; row++) {
        sum.count += row->summary.count;
        sum.oldest = min_i64(sum.oldest, row->summary.oldest);
        sum.oldest_with_payload = min_i64(sum.oldest_with_payload, row->summary.oldest_with_payload);
        sum.oldest_owned = min_i64(sum.oldest_owned, row->summary.oldest_owned);
        sum.most_deliveries = max_i64(sum.most_deliveries, row->summary.most_deliveries);
    }
    return sum;
}
