/* A block of entries: one allocation, appended to, and rewritten only once most of its entries are deleted.
 *
 *     header | shared field names | entries ...      ... slot 2 | slot 1 | slot 0
 *
 * A slot is an offset with three flags, the ID's ms less the block's, and its seq, each in as few bytes as the block
 * needs. An entry is its values, or, if its names differ from the shared ones, a count and its names and values in
 * turn. Each of those is an *item*: a tag byte, then a string or an integer. Numbers are read by loading the 8 bytes
 * that end where they end, which always lie inside the block.
 *
 * A block starts as one *node*, the unit that clients see in `MAXLEN ~` and that files hold. Once they have lain idle,
 * several become one *joined* block, whose slots tell where each node starts, and which an annex follows. A joined
 * block may be *sealed*: it keeps its names and slots, and its entries are in a parcel (parcel.h). So only reading
 * fields ever opens a payload. */
#pragma once

#include "stream/tree.h"

enum {
    ITEM_INTEGER = 0xf0, /* plus its width less 1; a lower tag is a string's length */
    ITEM_LONG = 0xf8,    /* a 32-bit length follows */
    ITEM_MAX_OVERHEAD = 5
};

/* This much stays free between entries and slots, so that items can be written and read in whole words. */
enum { BLOCK_SLACK = 16 };

enum { SLOT_DELETED = 1, SLOT_OWN_NAMES = 2, SLOT_STARTS_NODE = 4, SLOT_FLAG_BITS = 3 };

enum {
    BLOCK_JOINED = 1,
    BLOCK_SEALED = 2,
    BLOCK_TRIED = 4, /* packing it has been */
    BLOCK_READ = 8   /* so it has not lain idle */
};

typedef struct {
    uint8_t offset, ms, seq, total;
} slot_widths;

typedef struct {
    tree_page page;
    uint32_t size, used;       /* of `data`: all of it, and what names and entries take */
    uint32_t head, count;      /* slots before `head` are gone; the one at `head` is live */
    uint32_t live, name_count; /* entries, and shared names */
    slot_widths widths;
    uint8_t form;
    uint8_t data[];
} stream_block;

typedef struct {
    struct parcel *parcel; /* if it is sealed */
    uint64_t weight;       /* the memory that its nodes took */
    uint32_t nodes;        /* that have a live entry */
    uint32_t end;          /* the offset after the last slot's entry */
} block_annex;

/* The memory of all blocks that are not sealed. */
extern uint64_t block_plain_bytes;

/* An entry's fields, to be read in turn: a name, its value, the next name. Valid until the stream changes or
 * its cursor moves. `count` is 0 only after a miss (fetch.h). */
typedef struct {
    const uint8_t *names; /* NULL if they lie among the values; else entries with equal pointers have equal names */
    const uint8_t *values;
    size_t count; /* of pairs */
} stream_fields;

typedef struct {
    stream_id id;
    stream_fields fields;
} stream_entry;

/* A name or value as stored: canonical decimals are kept as integers. */
typedef struct {
    slice text; /* `ptr` is NULL for an integer */
    int64_t integer;
} stream_item;

ALWAYS_INLINE uint64_t block_number_ending_at(const uint8_t *end, unsigned width) {
    return load_le64(end - 8) >> (-8 * width & 63);
}

ALWAYS_INLINE stream_item stream_item_read(const uint8_t **at) {
    const uint8_t *p = *at;
    size_t tag = *p++, len = tag;
    if (tag >= ITEM_INTEGER) {
        if (tag < ITEM_LONG) {
            size_t width = tag - ITEM_INTEGER + 1;
            *at = p + width;
            return (stream_item){{NULL, 0}, (int64_t)load_le64(*at - 8) >> (64 - 8 * width)};
        }
        len = load_le32(p);
        p += 4;
    }
    *at = p + len;
    return (stream_item){{(const char *)p, len}, 0};
}

/* `digits` has NUM_INT_SIZE bytes of room, and holds the text if the item is an integer. */
ALWAYS_INLINE slice stream_item_text(stream_item item, char *digits) {
    return item.text.ptr ? item.text : (slice){digits, (size_t)(num_format_i64(digits, item.integer) - digits)};
}

ALWAYS_INLINE stream_item stream_fields_name(stream_fields *f) {
    return f->names ? stream_item_read(&f->names) : stream_item_read(&f->values);
}
ALWAYS_INLINE stream_item stream_fields_value(stream_fields *f) { return stream_item_read(&f->values); }

/* The rest is for the engine and the file codec. */

ALWAYS_INLINE stream_item stream_item_of(slice text) {
    int64_t integer;
    bool may_be_integer = text.len - 1 < 20 && (uint8_t)(text.ptr[text.len - 1] - '0') < 10 && text.ptr[0] <= '9';
    if (may_be_integer && num_parse_i64(text, &integer)) return (stream_item){{NULL, 0}, integer};
    return (stream_item){{text.len ? text.ptr : "", text.len}, 0};
}

static inline uint64_t min_u64(uint64_t a, uint64_t b) { return a < b ? a : b; }

ALWAYS_INLINE unsigned block_width_of(uint64_t value) { return (unsigned)(71 - __builtin_clzll(value | 1)) / 8; }

/* Needs the text's length plus ITEM_MAX_OVERHEAD bytes of room, or 9 for an integer. Returns the end. */
ALWAYS_INLINE uint8_t *stream_item_write(uint8_t *out, stream_item item) {
    if (!item.text.ptr) {
        unsigned width = block_width_of((uint64_t)(item.integer ^ (item.integer >> 63)) << 1);
        *out = (uint8_t)(ITEM_INTEGER + width - 1);
        store_le64(out + 1, (uint64_t)item.integer);
        return out + 1 + width;
    }
    if (likely(item.text.len < ITEM_INTEGER)) {
        *out++ = (uint8_t)item.text.len;
    } else {
        *out++ = ITEM_LONG;
        store_le32(out, (uint32_t)item.text.len);
        out += 4;
    }
    return (uint8_t *)copy_bytes(out, item.text.ptr, item.text.len);
}

static inline stream_block *block_of(const tree_page *page) { return (stream_block *)page; }

ALWAYS_INLINE const uint8_t *block_slot_end(const stream_block *b, uint32_t index) {
    return b->data + b->size - (size_t)index * b->widths.total;
}

/* The offset and the flags. */
ALWAYS_INLINE uint64_t block_place_at(const stream_block *b, uint32_t index) {
    return block_number_ending_at(block_slot_end(b, index + 1) + b->widths.offset, b->widths.offset);
}

ALWAYS_INLINE stream_id block_id_at(const stream_block *b, uint32_t index) {
    const uint8_t *end = block_slot_end(b, index);
    return (stream_id){b->page.base.ms + block_number_ending_at(end - b->widths.seq, b->widths.ms),
                       block_number_ending_at(end, b->widths.seq)};
}

static inline block_annex *block_annex_of(const stream_block *b) { return (block_annex *)(void *)(b->data + b->size); }
static inline struct parcel *block_parcel(const stream_block *b) {
    return b->form & BLOCK_SEALED ? block_annex_of(b)->parcel : NULL;
}

/* `index` may be `count`. */
static inline size_t block_offset_at(const stream_block *b, uint32_t index) {
    if (index < b->count) return (size_t)(block_place_at(b, index) >> SLOT_FLAG_BITS);
    return b->form & BLOCK_JOINED ? block_annex_of(b)->end : b->used;
}

/* The entry at that offset, or NULL after a miss. */
const uint8_t *block_sealed_bytes_at(const stream_block *b, size_t offset);

/* False if that entry was deleted. */
ALWAYS_INLINE bool block_fields_at(const stream_block *b, uint32_t index, stream_fields *fields) {
    uint64_t place = block_place_at(b, index);
    if (unlikely(place & SLOT_DELETED)) return false;
    size_t offset = (size_t)(place >> SLOT_FLAG_BITS);
    *fields = (stream_fields){b->data, b->data, 0};
    if (likely(!(b->form & BLOCK_SEALED))) {
        fields->values += offset;
    } else {
        const uint8_t *unpacked = block_sealed_bytes_at(b, offset);
        if (!unpacked) return true;
        fields->values = unpacked;
    }
    fields->count = b->name_count;
    if (likely(!(place & SLOT_OWN_NAMES))) return true;
    fields->names = NULL;
    fields->count = (size_t)stream_item_read(&fields->values).integer;
    return true;
}

/* A slot before it is packed. */
typedef struct {
    stream_id id;
    uint64_t place;
} block_slot;

/* A block of `count` (at least 1) live entries, whose items are laid out in `data` as described above. */
stream_block *block_from_parts(slice data, uint32_t name_count, const block_slot *slots, uint32_t count);

/* An empty block for an entry of these `pairs` names and values, of at least `wish` bytes. */
stream_block *block_new(stream_id id, const slice *words, size_t pairs, size_t wish);
/* Appends if the block has room, and returns 0. Else returns the memory that it would need, for block_resize. */
size_t block_append(stream_block *b, stream_id id, const slice *words, size_t pairs);
/* A copy that takes at least `memory` bytes and whose slots can hold `next_id`; the original is freed. */
stream_block *block_resize(stream_block *b, size_t memory, stream_id next_id);
/* Gives back spare room, which may move the block. */
stream_block *block_shrink(stream_block *b);

/* Whether so many of its entries are gone that block_compact pays: the copies of one block add up to half of it. */
static inline bool block_is_sparse(const stream_block *b) { return b->live <= b->count / 3; }
/* A copy with only the live entries; the original is freed. */
stream_block *block_compact(stream_block *b);

bool block_shares_names(const stream_block *a, const stream_block *b);
/* One block with the live entries of these, which share their names, stay as they are, and must not cause a miss. */
stream_block *block_join(stream_block *const *blocks, size_t count);
/* The same for one, which then weighs less. */
stream_block *block_compact_joined(stream_block *b);
/* A copy of a fresh joined block that has the parcel in place of its entries; the original is freed. */
stream_block *block_seal(stream_block *b, struct parcel *p);
stream_block *block_copy(const stream_block *b);

/* The first slot of the node that `index` is in, or `head` if that is later; and the slot after its last. */
uint32_t block_node_start(const stream_block *b, uint32_t index);
uint32_t block_node_end(const stream_block *b, uint32_t index);
/* Live entries in the slots from `from` to before `to`. */
uint32_t block_live_between(const stream_block *b, uint32_t from, uint32_t to);

/* The first slot from `head` on whose ID is at least `id`, deleted or not; `count` if there is none. */
uint32_t block_search(const stream_block *b, stream_id id);
/* Live entries in the slots before `index`. */
uint32_t block_live_before(const stream_block *b, uint32_t index);
/* The slot of the live entry that has `rank` live ones before it. */
uint32_t block_slot_of_rank(const stream_block *b, uint32_t rank);
/* That entry must be live, and not the only one. */
void block_delete(stream_block *b, uint32_t index);
/* Drops the first `count` live entries, fewer than all. */
void block_drop_front(stream_block *b, uint32_t count);

static inline size_t block_memory(const stream_block *b) { return offsetof(stream_block, data) + b->size; }
/* What limits on a stream's bytes count, however it is stored. */
static inline uint64_t block_weight(const stream_block *b) {
    return b->form & BLOCK_JOINED ? block_annex_of(b)->weight : block_memory(b);
}
static inline uint32_t block_nodes(const stream_block *b) {
    return b->form & BLOCK_JOINED ? block_annex_of(b)->nodes : 1;
}
/* `bytes` are weights, and `pages` nodes. */
tree_summary block_summarize(tree_page *part);
void block_free(tree_page *page);
