#include "stream/block.h"

#include "base/mem.h"
#include "base/panic.h"
#include "stream/parcel.h"

enum {
    HEADER_SIZE = offsetof(stream_block, data),
    PREFAULT_FROM = 32 << 10,
    EXACT_FROM = 16 << 10 /* with its slots at the end of the allocator's spare room, it would touch a page more */
};

uint64_t block_plain_bytes;

ALWAYS_INLINE uint8_t at_least(uint8_t width, uint64_t value) {
    return (uint8_t)max_size(width, block_width_of(value));
}

static slot_widths widen(slot_widths w, uint64_t place, uint64_t ms, uint64_t seq) {
    w = (slot_widths){at_least(w.offset, place), at_least(w.ms, ms), at_least(w.seq, seq), 0};
    w.total = w.offset + w.ms + w.seq;
    return w;
}

static uint64_t next_place(const stream_block *b) { return (uint64_t)b->used << SLOT_FLAG_BITS; }

static slot_widths widths_with(const stream_block *b, stream_id id) {
    return widen(b->widths, next_place(b), id.ms - b->page.base.ms, id.seq);
}

ALWAYS_INLINE uint8_t *put_number_before(uint8_t *end, unsigned width, uint64_t value) {
    store_le64(end - 8, value << (-8 * width & 63));
    return end - width;
}

/* It scribbles below the slot, so slots are written in order. */
ALWAYS_INLINE void put_slot(stream_block *b, uint32_t index, stream_id id, uint64_t place) {
    slot_widths w = b->widths;
    uint64_t ms = id.ms - b->page.base.ms;
    uint8_t *end = put_number_before((uint8_t *)block_slot_end(b, index), w.seq, id.seq);
    put_number_before(put_number_before(end, w.ms, ms), w.offset, place);
}

static size_t memory_for(size_t used, size_t slot_count, slot_widths widths) {
    return HEADER_SIZE + used + BLOCK_SLACK + slot_count * widths.total;
}

static stream_block *allocate(const stream_block *header, size_t memory) {
    size_t annex = header->form & BLOCK_JOINED ? sizeof(block_annex) : 0;
    if (annex) memory = (memory + annex + 7) & ~(size_t)7;
    if (memory < EXACT_FROM) memory = mem_good_size(max_size(memory, sizeof(stream_block)));
    /* Among plain blocks, a sealed one would keep a slab that packing is about to empty. */
    stream_block *b = header->form & BLOCK_SEALED ? mem_realloc_settled(NULL, 1, memory) : mem_alloc(memory);
    memcpy(b, header, HEADER_SIZE);
    b->size = (uint32_t)(memory - annex - HEADER_SIZE);
    if (!(b->form & BLOCK_SEALED)) block_plain_bytes += block_memory(b);
    return b;
}

stream_block *block_from_parts(slice data, uint32_t name_count, const block_slot *slots, uint32_t count) {
    require(count > 0);
    uint64_t seq_bits = 0;
    for (uint32_t i = 0; i < count; i++) seq_bits |= slots[i].id.seq;
    const block_slot *last = &slots[count - 1];
    stream_block header = {.page.base = slots[0].id,
                           .used = (uint32_t)data.len,
                           .count = count,
                           .live = count,
                           .name_count = name_count,
                           .widths = widen((slot_widths){0}, last->place, last->id.ms - slots[0].id.ms, seq_bits)};
    stream_block *b = allocate(&header, memory_for(data.len, count, header.widths));
    for (uint32_t i = 0; i < count; i++) put_slot(b, i, slots[i].id, slots[i].place);
    memcpy(b->data, data.ptr, data.len);
    return b;
}

/* No less than the items of every other word take. */
ALWAYS_INLINE size_t items_bound(const slice *words, size_t pairs) {
    size_t size = pairs;
    for (size_t i = 0; i < pairs; i++) {
        size += words[2 * i].len;
        if (unlikely(words[2 * i].len >= ITEM_INTEGER)) size += ITEM_MAX_OVERHEAD - 1;
    }
    return size;
}

stream_block *block_new(stream_id id, const slice *words, size_t pairs, size_t wish) {
    require(pairs > 0);
    size_t names = items_bound(words, pairs);
    stream_block header = {.page.base = id, .name_count = (uint32_t)pairs};
    header.widths = widen((slot_widths){.offset = 2}, names << SLOT_FLAG_BITS, 0, id.seq);
    size_t needed = memory_for(names + items_bound(words + 1, pairs), 1, header.widths);
    stream_block *b = allocate(&header, max_size(wish, needed));
    if (unlikely(needed >= PREFAULT_FROM)) mem_prefault(b, needed);
    uint8_t *out = b->data;
    for (size_t i = 0; i < pairs; i++) out = stream_item_write(out, stream_item_of(words[2 * i]));
    b->used = (uint32_t)(out - b->data);
    return b;
}

/* If the item at `at` is `name`, returns its end. */
static NOINLINE const uint8_t *match_any_name(const uint8_t *at, slice name) {
    char digits[NUM_INT_SIZE];
    return slice_equal(stream_item_text(stream_item_read(&at), digits), name) ? at : NULL;
}

ALWAYS_INLINE bool has_shared_names(const stream_block *b, const slice *words, size_t pairs) {
    if (pairs != b->name_count) return false;
    const uint8_t *at = b->data;
    for (const slice *name = words; name < words + 2 * pairs; name += 2) {
        size_t tag = *at;
        if (likely(tag < ITEM_INTEGER)) {
            if (!slice_equal((slice){(const char *)at + 1, tag}, *name)) return false;
            at += 1 + tag;
        } else {
            at = match_any_name(at, *name);
            if (!at) return false;
        }
    }
    return true;
}

/* Shifts by one bit less than the width, since a shift by 64 is undefined. */
ALWAYS_INLINE bool fits_in(uint64_t value, unsigned width) { return value >> (8 * width - 1) <= 1; }

/* The room check goes by an upper bound on the items, so that they can then be written with no further checks. */
ALWAYS_INLINE size_t append(stream_block *b, stream_id id, const slice *words, size_t pairs, bool shared) {
    size_t used = b->used + items_bound(words + 1, pairs);
    if (!shared) used += ITEM_MAX_OVERHEAD + items_bound(words, pairs);
    slot_widths w = b->widths;
    if (unlikely(memory_for(used, b->count + 1, w) > block_memory(b) || !fits_in(next_place(b), w.offset) ||
                 !fits_in(id.ms - b->page.base.ms, w.ms) || !fits_in(id.seq, w.seq))) {
        return memory_for(used, b->count + 1, widths_with(b, id));
    }

    b->live++;
    put_slot(b, b->count++, id, next_place(b) | (shared ? 0 : SLOT_OWN_NAMES));
    uint8_t *out = b->data + b->used;
    if (!shared) out = stream_item_write(out, (stream_item){.integer = (int64_t)pairs});
    for (size_t i = shared; i < 2 * pairs; i += 1 + shared) out = stream_item_write(out, stream_item_of(words[i]));
    b->used = (uint32_t)(out - b->data);
    return 0;
}

static NOINLINE size_t append_with_names(stream_block *b, stream_id id, const slice *words, size_t pairs) {
    return append(b, id, words, pairs, false);
}

size_t block_append(stream_block *b, stream_id id, const slice *words, size_t pairs) {
    return has_shared_names(b, words, pairs) ? append(b, id, words, pairs, true)
                                             : append_with_names(b, id, words, pairs);
}

static stream_block *reshape(stream_block *old, size_t memory, slot_widths widths) {
    stream_block *b = allocate(old, memory);
    b->widths = widths;
    b->form = 0;
    if (widths.total == old->widths.total) {
        memcpy((uint8_t *)block_slot_end(b, b->count), block_slot_end(old, b->count), (size_t)b->count * widths.total);
    } else {
        for (uint32_t i = 0; i < b->count; i++) put_slot(b, i, block_id_at(old, i), block_place_at(old, i));
    }
    memcpy(b->data, old->data, old->used);
    block_free(&old->page);
    return b;
}

stream_block *block_resize(stream_block *b, size_t memory, stream_id next_id) {
    return reshape(b, memory, widths_with(b, next_id));
}

stream_block *block_shrink(stream_block *b) {
    size_t memory = memory_for(b->used, b->count, b->widths);
    return mem_good_size(memory) < block_memory(b) - block_memory(b) / 16 ? reshape(b, memory, b->widths) : b;
}

uint32_t block_search(const stream_block *b, stream_id id) {
    uint32_t low = b->head, high = b->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (stream_id_less(block_id_at(b, middle), id)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

static bool is_deleted(const stream_block *b, uint32_t index) { return *block_slot_end(b, index + 1) & SLOT_DELETED; }
static bool has_holes(const stream_block *b) { return b->live != b->count - b->head; }

stream_block *block_compact(stream_block *old) {
    size_t names = block_offset_at(old, 0), used = names;
    for (uint32_t i = old->head; i < old->count; i++)
        used += is_deleted(old, i) ? 0 : block_offset_at(old, i + 1) - block_offset_at(old, i);
    stream_block *b = allocate(old, memory_for(used, old->live, old->widths));
    b->head = b->count = 0;
    b->used = (uint32_t)names;
    memcpy(b->data, old->data, names);
    for (uint32_t i = old->head; i < old->count; i++) {
        if (is_deleted(old, i)) continue;
        size_t size = block_offset_at(old, i + 1) - block_offset_at(old, i);
        put_slot(b, b->count++, block_id_at(old, i), next_place(b) | (block_place_at(old, i) & SLOT_OWN_NAMES));
        memcpy(b->data + b->used, old->data + block_offset_at(old, i), size);
        b->used += (uint32_t)size;
    }
    block_free(&old->page);
    return b;
}

bool block_shares_names(const stream_block *a, const stream_block *b) {
    size_t size = block_offset_at(a, 0);
    return size == block_offset_at(b, 0) && memcmp(a->data, b->data, size) == 0;
}

static size_t live_bytes(const stream_block *b) {
    size_t bytes = block_offset_at(b, b->count) - block_offset_at(b, b->head);
    for (uint32_t i = b->head; has_holes(b) && i < b->count; i++)
        bytes -= is_deleted(b, i) ? block_offset_at(b, i + 1) - block_offset_at(b, i) : 0;
    return bytes;
}

static void join_on(stream_block *b, const stream_block *part) {
    uint64_t starts = SLOT_STARTS_NODE;
    for (uint32_t i = part->head; i < part->count; i++) {
        uint64_t place = block_place_at(part, i);
        starts |= place & SLOT_STARTS_NODE;
        if (place & SLOT_DELETED) continue;
        size_t offset = (size_t)(place >> SLOT_FLAG_BITS), size = block_offset_at(part, i + 1) - offset;
        const uint8_t *bytes = part->form & BLOCK_SEALED ? block_sealed_bytes_at(part, offset) : part->data + offset;
        require(bytes);
        put_slot(b, b->count++, block_id_at(part, i), next_place(b) | (place & SLOT_OWN_NAMES) | starts);
        memcpy(b->data + b->used, bytes, size);
        b->used += (uint32_t)size;
        starts = 0;
    }
}

stream_block *block_join(stream_block *const *blocks, size_t count) {
    const stream_block *first = blocks[0], *last = blocks[count - 1];
    stream_block header = {.page.base = first->page.base,
                           .used = (uint32_t)block_offset_at(first, 0),
                           .name_count = first->name_count,
                           .form = BLOCK_JOINED};
    block_annex annex = {.end = header.used};
    for (size_t i = 0; i < count; i++) {
        annex.end += (uint32_t)live_bytes(blocks[i]);
        annex.weight += block_weight(blocks[i]);
        annex.nodes += block_nodes(blocks[i]);
        header.live += blocks[i]->live;
        header.widths.seq = (uint8_t)max_size(header.widths.seq, blocks[i]->widths.seq);
    }
    uint64_t span = block_id_at(last, last->count - 1).ms - first->page.base.ms;
    header.widths = widen(header.widths, (uint64_t)annex.end << SLOT_FLAG_BITS, span, 0);
    stream_block *b = allocate(&header, memory_for(annex.end, header.live, header.widths));
    *block_annex_of(b) = annex;
    memcpy(b->data, first->data, b->used);
    for (size_t i = 0; i < count; i++) join_on(b, blocks[i]);
    return b;
}

stream_block *block_compact_joined(stream_block *old) {
    stream_block *b = block_join(&old, 1);
    block_annex_of(b)->weight = min_u64(block_weight(b), block_memory(b));
    return b;
}

static stream_block *copy_as(const stream_block *header, const stream_block *old, size_t memory) {
    stream_block *b = allocate(header, memory);
    memcpy(b->data, old->data, b->used);
    memcpy((uint8_t *)block_slot_end(b, b->count), block_slot_end(old, b->count), (size_t)b->count * b->widths.total);
    if (b->form & BLOCK_JOINED) *block_annex_of(b) = *block_annex_of(old);
    return b;
}

stream_block *block_seal(stream_block *old, parcel *p) {
    stream_block header = *old;
    header.form |= BLOCK_SEALED;
    header.used = (uint32_t)block_offset_at(old, 0);
    stream_block *b = copy_as(&header, old, memory_for(header.used, old->count, old->widths));
    block_annex_of(b)->parcel = p;
    block_free(&old->page);
    return b;
}

stream_block *block_copy(const stream_block *b) {
    if (block_parcel(b)) block_parcel(b)->references++;
    return copy_as(b, b, block_memory(b));
}

static bool starts_node(const stream_block *b, uint32_t index) {
    return *block_slot_end(b, index + 1) & SLOT_STARTS_NODE;
}

uint32_t block_node_start(const stream_block *b, uint32_t index) {
    if (!(b->form & BLOCK_JOINED)) return b->head;
    while (index > b->head && !starts_node(b, index)) index--;
    return index;
}

uint32_t block_node_end(const stream_block *b, uint32_t index) {
    if (!(b->form & BLOCK_JOINED)) return b->count;
    while (++index < b->count && !starts_node(b, index)) continue;
    return index;
}

uint32_t block_live_between(const stream_block *b, uint32_t from, uint32_t to) {
    if (!has_holes(b)) return to - from;
    uint32_t live = 0;
    for (uint32_t i = from; i < to; i++) live += !is_deleted(b, i);
    return live;
}

uint32_t block_live_before(const stream_block *b, uint32_t index) { return block_live_between(b, b->head, index); }

/* The nodes of a joined block count as equally heavy. */
static void lose_node(stream_block *b) {
    block_annex *annex = block_annex_of(b);
    annex->weight -= annex->weight / annex->nodes;
    annex->nodes--;
}

uint32_t block_slot_of_rank(const stream_block *b, uint32_t rank) {
    if (!has_holes(b)) return b->head + rank;
    for (uint32_t i = b->head;; i++) {
        if (!is_deleted(b, i) && rank-- == 0) return i;
    }
}

void block_delete(stream_block *b, uint32_t index) {
    require(b->live > 1 && index >= b->head && !is_deleted(b, index));
    *(uint8_t *)block_slot_end(b, index + 1) |= SLOT_DELETED;
    b->live--;
    if (b->form & BLOCK_JOINED && !block_live_between(b, block_node_start(b, index), block_node_end(b, index)))
        lose_node(b);
    while (b->head < b->count && is_deleted(b, b->head)) b->head++;
}

void block_drop_front(stream_block *b, uint32_t count) {
    require(count < b->live);
    uint32_t head = block_slot_of_rank(b, count);
    bool had_entries = false;
    for (uint32_t i = b->head; b->form & BLOCK_JOINED && i < head; i++) {
        had_entries |= !is_deleted(b, i);
        if (!had_entries || !starts_node(b, i + 1)) continue;
        lose_node(b);
        had_entries = false;
    }
    b->head = head;
    b->live -= count;
}

tree_summary block_summarize(tree_page *part) {
    const stream_block *b = block_of(part);
    if (!part->height) return (tree_summary){.count = b->live, .bytes = block_weight(b), .pages = block_nodes(b)};
    tree_summary sum = {0};
    const tree_node *node = tree_node_of(part);
    for (const tree_row *row = node->rows; row < node->rows + node->count; row++) {
        sum.count += row->summary.count;
        sum.bytes += row->summary.bytes;
        sum.pages += row->summary.pages;
    }
    return sum;
}

void block_free(tree_page *page) {
    const stream_block *b = block_of(page);
    if (block_parcel(b)) {
        parcel_release(block_parcel(b));
    } else {
        block_plain_bytes -= block_memory(b);
    }
    mem_free(page);
}
