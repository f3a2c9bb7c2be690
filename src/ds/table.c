#include "ds/table.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/random.h"

enum {
    PAGE = 4096, /* at jemalloc's random offset, a full segment would touch five pages, not four */
    SLOTS = 9,
    POINTER_BYTES = 6,
    FULL_PER_BUCKET = 8, /* a segment grows past this average */
    MAX_BUCKET_BITS = 8,
    MAX_SEGMENT_ITEMS = FULL_PER_BUCKET << MAX_BUCKET_BITS,
    MERGE_BELOW = MAX_SEGMENT_ITEMS / 4, /* for two sibling segments together */
    DRAIN_BUCKETS = 8,
    PREFETCH_AHEAD = 12,
    PREFETCHED_BUCKETS = 2
};

typedef struct table_bucket {
    uint8_t tags[SLOTS]; /* 0 marks a free slot */
    uint8_t passed;      /* items that probed past this bucket; it sticks at 255 */
    uint8_t pointers[SLOTS][POINTER_BYTES];
#ifdef ADDRESS_SANITIZER
    _Alignas(CACHE_LINE) const void *for_leak_checker[SLOTS]; /* it cannot follow packed pointers */
#endif
} bucket;

_Static_assert(offsetof(bucket, pointers) + (size_t)SLOTS * POINTER_BYTES == CACHE_LINE, "a bucket is one cache line");

ALWAYS_INLINE void *item_at(const bucket *b, unsigned slot) {
    const char *end = (const char *)b + offsetof(bucket, pointers) + (size_t)(slot + 1) * POINTER_BYTES;
    return (void *)(uintptr_t)(load_le64(end - 8) >> 16); // NOLINT(performance-no-int-to-ptr)
}

ALWAYS_INLINE void set_item(bucket *b, unsigned slot, const void *item) {
    uint64_t address = (uintptr_t)item;
    require(address >> (8 * POINTER_BYTES) == 0);
    store_le32(b->pointers[slot], (uint32_t)address);
    store_le16(b->pointers[slot] + 4, (uint16_t)(address >> 32));
#ifdef ADDRESS_SANITIZER
    b->for_leak_checker[slot] = item;
#endif
}

/* A bit for each slot whose tag is `tag`. */
ALWAYS_INLINE unsigned slots_tagged(const bucket *b, uint8_t tag) {
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t differ = load_le64(b->tags) ^ (tag * UINT64_C(0x0101010101010101));
    uint64_t equal = ~(((differ & low_bits) + low_bits) | differ | low_bits);
    return (unsigned)((equal >> 7) * 0x0102040810204080 >> 56) | (unsigned)(b->tags[8] == tag) << 8;
}

ALWAYS_INLINE unsigned slots_used(const bucket *b) { return ~slots_tagged(b, 0) & ((1U << SLOTS) - 1); }
ALWAYS_INLINE unsigned lowest(unsigned slots) { return (unsigned)__builtin_ctz(slots); }
ALWAYS_INLINE uint8_t tag_of(uint64_t hash) { return (uint8_t)hash ? (uint8_t)hash : 1; }
ALWAYS_INLINE size_t top_bits(uint64_t value, unsigned bits) { return (size_t)(value >> 1 >> (63 - bits)); }

/* Each table orders hashes its own way. Otherwise copying one table into another would fill it bucket by bucket. */
ALWAYS_INLINE uint64_t position_of(const table *t, uint64_t hash) { return hash * t->salt; }

ALWAYS_INLINE size_t home_of(const table_segment *s, uint64_t position) {
    return top_bits(position << s->depth, s->bucket_bits);
}
ALWAYS_INLINE size_t buckets_in(const table_segment *s) { return (size_t)1 << s->bucket_bits; }
ALWAYS_INLINE bucket *bucket_at(const table_segment *s, size_t index) {
    return &s->buckets[index & (buckets_in(s) - 1)];
}
ALWAYS_INLINE const table_segment *row_for(const table *t, uint64_t position) {
    return &t->directory[top_bits(position, t->depth)];
}
static size_t rows_at_depth(const table *t, unsigned depth) { return (size_t)1 << (t->depth - depth); }

/* The first directory row of the segment: the one that has its count. */
ALWAYS_INLINE table_segment *segment_for(const table *t, uint64_t position) {
    size_t row = top_bits(position, t->depth);
    return &t->directory[row & ~(rows_at_depth(t, t->directory[row].depth) - 1)];
}

typedef struct {
    bucket *in; /* NULL when absent */
    unsigned slot;
    size_t probes;
} place;

/* Finds by identity when `item` is given, else by key. */
ALWAYS_INLINE place locate(const table *t, slice key, const void *item, uint64_t hash) {
    uint64_t position = position_of(t, hash);
    const table_segment *s = row_for(t, position);
    size_t home = home_of(s, position);
    for (size_t probes = 0; probes < buckets_in(s); probes++) {
        bucket *b = bucket_at(s, home + probes);
        for (unsigned slots = slots_tagged(b, tag_of(hash)); slots; slots &= slots - 1) {
            const void *candidate = item_at(b, lowest(slots));
            if (item ? candidate == item : slice_equal(t->key_of(candidate), key))
                return (place){b, lowest(slots), probes};
        }
        if (!b->passed) break;
    }
    return (place){0};
}

void *table_find_hashed(const table *t, slice key, uint64_t hash) {
    if (!t->count) return NULL;
    place found = locate(t, key, NULL, hash);
    return found.in ? item_at(found.in, found.slot) : NULL;
}

void table_replace(table *t, const void *old, void *item, uint64_t hash) {
    place found = locate(t, SLICE(""), old, hash);
    require(found.in);
    set_item(found.in, found.slot, item);
}

static void segment_add(table_segment *s, uint64_t position, uint8_t tag, void *item) {
    for (size_t index = home_of(s, position);; index++) {
        bucket *b = bucket_at(s, index);
        unsigned free_slots = slots_tagged(b, 0);
        if (free_slots) {
            b->tags[lowest(free_slots)] = tag;
            set_item(b, lowest(free_slots), item);
            s->count++;
            return;
        }
        if (b->passed < UINT8_MAX) b->passed++;
    }
}

/* Gives the directory rows from `first` a new, empty segment. */
static void install_segment(table *t, table_segment *first, unsigned depth, unsigned bucket_bits) {
    size_t size = sizeof(bucket) << bucket_bits;
    void *buckets = mem_alloc_aligned(bucket_bits == MAX_BUCKET_BITS ? PAGE : CACHE_LINE, size);
    table_segment fresh = {memset(buckets, 0, size), 0, (uint8_t)depth, (uint8_t)bucket_bits};
    for (size_t row = 0; row < rows_at_depth(t, depth); row++) first[row] = fresh;
    t->bucket_count += 1U << bucket_bits;
}

static void free_segment(table *t, const table_segment *s) {
    t->bucket_count -= (uint32_t)buckets_in(s);
    mem_free(s->buckets);
}

/* Moves the items of a segment that has left the directory to their new places, and frees it. */
static void rehome(table *t, table_segment old) {
    void *items[MAX_SEGMENT_ITEMS];
    size_t count = 0;
    for (const bucket *b = old.buckets; b < old.buckets + buckets_in(&old); b++) {
        for (unsigned slots = slots_used(b); slots; slots &= slots - 1) items[count++] = item_at(b, lowest(slots));
    }
    free_segment(t, &old);
    for (size_t i = 0; i < count; i++) {
        if (i + PREFETCH_AHEAD < count) {
            prefetch(items[i + PREFETCH_AHEAD]);
            prefetch((char *)items[i + PREFETCH_AHEAD] + 31);
        }
        uint64_t hash = hash_bytes(t->key_of(items[i])), position = position_of(t, hash);
        segment_add(segment_for(t, position), position, tag_of(hash), items[i]);
    }
}

static void resize_segment(table *t, table_segment *s, unsigned bucket_bits) {
    table_segment old = *s;
    install_segment(t, s, old.depth, bucket_bits);
    rehome(t, old);
}

static table_segment *own_row(table *t) { return t->is_fixed ? &container_of(t, fixed_table, table)->only_row : NULL; }

/* It keeps the first rows. */
static void resize_directory(table *t, size_t rows) {
    table_segment *old = t->directory, *own = own_row(t);
    if (!own || (old != own && rows > 1)) {
        t->directory = mem_realloc_array(old, rows, sizeof *old);
        return;
    }
    t->directory = rows > 1 ? mem_realloc_array(NULL, rows, sizeof *old) : own;
    if (old) t->directory[0] = old[0];
    if (old != own) mem_free(old);
}

static void double_directory(table *t) {
    size_t rows = rows_at_depth(t, 0);
    resize_directory(t, 2 * rows);
    while (rows-- > 0) t->directory[2 * rows] = t->directory[2 * rows + 1] = t->directory[rows];
    t->depth++;
}

static NOINLINE void grow(table *t, uint64_t position) {
    table_segment old = *segment_for(t, position);
    if (old.bucket_bits < MAX_BUCKET_BITS) {
        resize_segment(t, segment_for(t, position), old.bucket_bits + 1U);
        return;
    }
    if (old.depth == t->depth) double_directory(t);
    table_segment *first = segment_for(t, position);
    install_segment(t, first, old.depth + 1U, MAX_BUCKET_BITS);
    install_segment(t, first + rows_at_depth(t, old.depth + 1U), old.depth + 1U, MAX_BUCKET_BITS);
    rehome(t, old);
}

void table_add_hashed(table *t, void *item, uint64_t hash) {
    if (unlikely(!t->directory)) {
        t->salt = random_next() | 1;
        resize_directory(t, 1);
        install_segment(t, t->directory, 0, 0);
    }
    uint64_t position = position_of(t, hash);
    table_segment *s = segment_for(t, position);
    while (unlikely(s->count >= FULL_PER_BUCKET * buckets_in(s))) {
        grow(t, position);
        s = segment_for(t, position);
    }
    segment_add(s, position, tag_of(hash), item);
    t->count++;
}

/* Joins a sparse segment with its sibling. Returns false if the sibling is split further or too full. */
static bool merge_with_sibling(table *t, table_segment *s) {
    if (s->depth == 0) return false;
    table_segment *sibling = &t->directory[(size_t)(s - t->directory) ^ rows_at_depth(t, s->depth)];
    if (sibling->depth != s->depth || s->count + sibling->count >= MERGE_BELOW) return false;
    table_segment one = *s, other = *sibling;
    unsigned bucket_bits = 0;
    while (((unsigned)FULL_PER_BUCKET / 2 << bucket_bits) < one.count + other.count) bucket_bits++;
    install_segment(t, s < sibling ? s : sibling, one.depth - 1U, bucket_bits);
    rehome(t, one);
    rehome(t, other);
    if (one.depth == 1) {
        t->depth = 0;
        resize_directory(t, 1);
    }
    return true;
}

static NOINLINE void shrink(table *t, table_segment *s) {
    if (t->count == 0) {
        table_clear(t, NULL);
    } else if (!merge_with_sibling(t, s) && s->bucket_bits > 0) {
        resize_segment(t, s, s->bucket_bits - 1U);
    }
}

void *table_remove_hashed(table *t, slice key, uint64_t hash) {
    if (!t->count) return NULL;
    place found = locate(t, key, NULL, hash);
    if (!found.in) return NULL;
    void *item = item_at(found.in, found.slot);
    uint64_t position = position_of(t, hash);
    table_segment *s = segment_for(t, position);
    found.in->tags[found.slot] = 0;
    set_item(found.in, found.slot, NULL);
    for (size_t i = 0; i < found.probes; i++) {
        bucket *b = bucket_at(s, home_of(s, position) + i);
        if (b->passed < UINT8_MAX) b->passed--;
    }
    t->count--;
    if (unlikely(--s->count < buckets_in(s))) shrink(t, s);
    return item;
}

void *table_random(const table *t) {
    if (!t->count) return NULL;
    for (;;) {
        uint64_t position = random_next();
        const table_segment *s = row_for(t, position);
        const bucket *b = bucket_at(s, home_of(s, position));
        unsigned slot = (uint16_t)position % SLOTS;
        if (b->tags[slot]) return item_at(b, slot);
    }
}

void *table_next(const table *t, table_iterator *it) {
    while (t->directory && it->row < rows_at_depth(t, 0)) {
        const table_segment *s = &t->directory[it->row];
        for (; it->bucket < buckets_in(s); it->bucket++, it->slot = 0) {
            const bucket *b = &s->buckets[it->bucket];
            if (it->slot == 0) {
                const bucket *ahead = bucket_at(s, it->bucket + 1U);
                for (unsigned slots = slots_used(ahead); slots; slots &= slots - 1)
                    prefetch(item_at(ahead, lowest(slots)));
            }
            unsigned slots = slots_used(b) >> it->slot << it->slot;
            if (!slots) continue;
            it->slot = lowest(slots) + 1;
            return item_at(b, lowest(slots));
        }
        *it = (table_iterator){.row = it->row + rows_at_depth(t, s->depth)};
    }
    return NULL;
}

table_iterator table_somewhere(const table *t) {
    if (!t->count) return (table_iterator){0};
    uint64_t position = random_next();
    const table_segment *s = segment_for(t, position);
    return (table_iterator){(size_t)(s - t->directory), (uint32_t)home_of(s, position), 0};
}

static uint64_t reverse_bits(uint64_t value) {
    value = (value >> 1 & 0x5555555555555555) | (value & 0x5555555555555555) << 1;
    value = (value >> 2 & 0x3333333333333333) | (value & 0x3333333333333333) << 2;
    value = (value >> 4 & 0x0f0f0f0f0f0f0f0f) | (value & 0x0f0f0f0f0f0f0f0f) << 4;
    return __builtin_bswap64(value);
}

/* A scan walks the positions upward. The cursor is the next position with its bits reversed, which keeps it small
 * enough for clients that read it as a double. */
uint64_t table_scan(const table *t, uint64_t cursor, void (*visit)(void *context, void *item), void *context) {
    if (!t->count) return 0;
    uint64_t first = reverse_bits(cursor);
    const table_segment *s = row_for(t, first);
    uint64_t last = first | UINT64_MAX >> (s->depth + s->bucket_bits);
    for (size_t probes = 0; probes < buckets_in(s); probes++) {
        const bucket *b = bucket_at(s, home_of(s, first) + probes);
        for (unsigned slots = slots_used(b); slots; slots &= slots - 1) __builtin_prefetch(item_at(b, lowest(slots)));
        for (unsigned slots = slots_used(b); slots; slots &= slots - 1) {
            void *item = item_at(b, lowest(slots));
            uint64_t position = position_of(t, hash_bytes(t->key_of(item)));
            if (position >= first && position <= last) visit(context, item);
        }
        if (!b->passed) break;
    }
    return reverse_bits(last + 1);
}

bool table_drain_some(table *t, void (*release)(void *item)) {
    if (!t->directory) return true;
    size_t row = t->drain_at >> MAX_BUCKET_BITS, from = t->drain_at & ((1U << MAX_BUCKET_BITS) - 1);
    const table_segment *s = &t->directory[row];
    size_t to = release ? min_size(from + DRAIN_BUCKETS, buckets_in(s)) : buckets_in(s);
    for (const bucket *b = s->buckets + from; release && b < s->buckets + to; b++) {
        for (unsigned slots = slots_used(b); slots; slots &= slots - 1) release(item_at(b, lowest(slots)));
    }
    if (to < buckets_in(s)) {
        t->drain_at += DRAIN_BUCKETS;
        return false;
    }
    row += rows_at_depth(t, s->depth);
    free_segment(t, s);
    t->drain_at = (uint32_t)row << MAX_BUCKET_BITS;
    if (row < rows_at_depth(t, 0)) return false;
    if (t->directory != own_row(t)) mem_free(t->directory);
    *t = (table){.key_of = t->key_of, .is_fixed = t->is_fixed};
    return true;
}

void table_clear(table *t, void (*release)(void *item)) {
    while (!table_drain_some(t, release)) continue;
}

/* The cursor is a position, as in a scan, but it stands for the bucket there and not for the items that it is home to.
 */
uint64_t table_relocate(table *t, uint64_t cursor, table_relocator *relocate, void *context) {
    if (!t->directory) return 0;
    if (cursor == 0 && t->directory != own_row(t)) t->directory = mem_relocate(t->directory);
    uint64_t position = reverse_bits(cursor);
    table_segment *s = segment_for(t, position);
    size_t from = home_of(s, position), to = relocate ? min_size(from + DRAIN_BUCKETS, buckets_in(s)) : buckets_in(s);
    bucket *buckets = from == 0 ? mem_relocate(s->buckets) : s->buckets;
    for (size_t row = 0; buckets != s[row].buckets; row++) {
        s[row].buckets = buckets;
        if (row + 1 == rows_at_depth(t, s->depth)) break;
    }
    for (bucket *b = buckets + from; relocate && b < buckets + to; b++) {
        for (unsigned slots = slots_used(b); slots; slots &= slots - 1) {
            void *item = item_at(b, lowest(slots)), *moved = relocate(context, item);
            if (moved != item) set_item(b, lowest(slots), moved);
        }
    }
    uint64_t span = UINT64_MAX >> (s->depth + s->bucket_bits);
    return reverse_bits((position & ~span) + (to - from) * (span + 1));
}

void table_prefetch_bucket(const table *t, uint64_t hash) {
    if (!t->count) return;
    uint64_t position = position_of(t, hash);
    const table_segment *s = row_for(t, position);
    for (size_t probes = 0; probes < PREFETCHED_BUCKETS; probes++)
        prefetch(bucket_at(s, home_of(s, position) + probes));
}

ALWAYS_INLINE const void *guess(const table *t, uint64_t hash) {
    if (!t->count) return NULL;
    uint64_t position = position_of(t, hash);
    const table_segment *s = row_for(t, position);
    for (size_t probes = 0; probes < PREFETCHED_BUCKETS; probes++) {
        const bucket *b = bucket_at(s, home_of(s, position) + probes);
        unsigned slots = slots_tagged(b, tag_of(hash));
        if (slots) return item_at(b, lowest(slots));
        if (!b->passed) return NULL;
    }
    prefetch(bucket_at(s, home_of(s, position) + PREFETCHED_BUCKETS));
    return NULL;
}

const void *table_guess(const table *t, uint64_t hash) { return guess(t, hash); }

void table_prefetch_item(const table *t, uint64_t hash) {
    const char *item = guess(t, hash);
    if (!item) return;
    prefetch(item);
    prefetch(item + 47);
}

size_t table_memory(const table *t) {
    return t->directory ? t->bucket_count * sizeof(bucket) + rows_at_depth(t, 0) * sizeof *t->directory : 0;
}
