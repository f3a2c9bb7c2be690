#include "db/key_table.h"

#include "base/mem.h"
#include "base/random.h"
#include "base/slot.h"
#include "config/settings.h"

enum { SLOTS_PER_GROUP = 32, SLOTS_PER_REGION = 1024, REMEMBERED_SLOTS = 256 };

/* The counts lead to a random key, and past empty slots, in a few dozen steps. */
typedef struct slot_tables {
    size_t region_counts[SLOT_COUNT / SLOTS_PER_REGION], group_counts[SLOT_COUNT / SLOTS_PER_GROUP];
    size_t table_bytes, buckets;
    unsigned drained;
    fixed_table tables[SLOT_COUNT];
} slot_tables;

static slice key_of_object(const void *o) { return object_key(o); }
static void release_object(void *o) { object_free(o); }

key_table key_table_empty(void) { return (key_table){TABLE_OF(key_of_object), .by_slot = settings.cluster_enabled}; }

/* One request asks four times or more. The hash is keyed and has 64 bits, so it can stand for the key. */
static struct {
    uint64_t hashes[REMEMBERED_SLOTS];
    uint16_t slots[REMEMBERED_SLOTS];
} remembered;

static NOINLINE unsigned remember_slot(slice key, uint64_t hash) {
    remembered.hashes[hash % REMEMBERED_SLOTS] = hash;
    return remembered.slots[hash % REMEMBERED_SLOTS] = (uint16_t)slot_of(key);
}

unsigned key_table_slot_of(slice key, uint64_t hash) {
    size_t at = hash % REMEMBERED_SLOTS;
    return likely(remembered.hashes[at] == hash) ? remembered.slots[at] : remember_slot(key, hash);
}

const table *key_table_of_slot(const key_table *t, unsigned slot) {
    return t->slots ? &t->slots->tables[slot].table : &t->all;
}

table *key_table_choose_by_slot(const key_table *t, slice key, uint64_t hash) {
    return &t->slots->tables[key_table_slot_of(key, hash)].table;
}

/* So many tables do not stay in the cache. So a key's table is prefetched first, and its bucket a few keys later. */
enum { STAGED = 4 };

static struct {
    uint64_t hashes[STAGED];
    uint16_t slots[STAGED];
    size_t count;
} staged;

ALWAYS_INLINE void prefetch_staged(const slot_tables *s, size_t at) {
    table_prefetch_bucket(&s->tables[staged.slots[at]].table, staged.hashes[at]);
}

void key_table_prefetch_bucket_by_slot(const key_table *t, slice key, uint64_t hash) {
    size_t at = staged.count % STAGED;
    if (staged.count++ >= STAGED) prefetch_staged(t->slots, at);
    staged.slots[at] = (uint16_t)key_table_slot_of(key, hash);
    staged.hashes[at] = hash;
    prefetch(&t->slots->tables[staged.slots[at]]);
}

static NOINLINE void finish_stages(const slot_tables *s) {
    for (size_t at = 0; at < min_size(staged.count, STAGED); at++) prefetch_staged(s, at);
    staged.count = 0;
}

void key_table_prefetch_object_by_slot(const key_table *t, slice key, uint64_t hash) {
    if (unlikely(staged.count)) finish_stages(t->slots);
    table_prefetch_item(key_table_choose_by_slot(t, key, hash), hash);
}

/* Call it with -1 before a change to the slot's table, and with 1 after. */
ALWAYS_INLINE void tally(key_table *t, unsigned slot, size_t sign) {
    slot_tables *s = t->slots;
    size_t count = sign * table_count(&s->tables[slot].table);
    t->count_in_slots += count;
    s->region_counts[slot / SLOTS_PER_REGION] += count;
    s->group_counts[slot / SLOTS_PER_GROUP] += count;
    s->table_bytes += sign * table_memory(&s->tables[slot].table);
    s->buckets += sign * s->tables[slot].table.bucket_count;
}

void key_table_add_by_slot(key_table *t, object *o, uint64_t hash) {
    if (unlikely(!t->slots)) t->slots = memset(mem_alloc_aligned(CACHE_LINE, sizeof *t->slots), 0, sizeof *t->slots);
    unsigned slot = key_table_slot_of(object_key(o), hash);
    t->slots->tables[slot].table.key_of = key_of_object;
    t->slots->tables[slot].table.is_fixed = true;
    tally(t, slot, -1);
    table_add_hashed(&t->slots->tables[slot].table, o, hash);
    tally(t, slot, 1);
}

void key_table_remove_by_slot(key_table *t, const object *o, uint64_t hash) {
    unsigned slot = key_table_slot_of(object_key(o), hash);
    tally(t, slot, -1);
    table_remove_hashed(&t->slots->tables[slot].table, object_key(o), hash);
    tally(t, slot, 1);
}

/* Each slot is as likely as it has keys. */
static unsigned random_slot(const key_table *t) {
    const slot_tables *s = t->slots;
    size_t rank = random_below(t->count_in_slots), at = 0;
    for (; rank >= s->region_counts[at]; at++) rank -= s->region_counts[at];
    for (at *= SLOTS_PER_REGION / SLOTS_PER_GROUP; rank >= s->group_counts[at]; at++) rank -= s->group_counts[at];
    for (at *= SLOTS_PER_GROUP; rank >= table_count(&s->tables[at].table); at++)
        rank -= table_count(&s->tables[at].table);
    return (unsigned)at;
}

/* The first from `slot` on that has keys, or SLOT_COUNT. */
static unsigned used_slot_from(const slot_tables *s, unsigned slot) {
    while (slot < SLOT_COUNT && !table_count(&s->tables[slot].table)) {
        slot = s->group_counts[slot / SLOTS_PER_GROUP] ? slot + 1 : (slot / SLOTS_PER_GROUP + 1) * SLOTS_PER_GROUP;
    }
    return slot;
}

object *key_table_random(const key_table *t) {
    return table_random(t->count_in_slots ? &t->slots->tables[random_slot(t)].table : &t->all);
}

/* One table's order is random already, and a walk in it can be prefetched. The keys of a slot may well be alike. */
object *key_table_sample(key_table *t) {
    object *o = t->slots ? key_table_random(t) : table_next(&t->all, &t->sampled);
    if (likely(o)) return o;
    t->sampled = (table_iterator){0};
    return table_next(&t->all, &t->sampled);
}

key_iterator key_table_somewhere(const key_table *t) {
    unsigned slot = t->count_in_slots ? random_slot(t) : 0;
    return (key_iterator){table_somewhere(key_table_of_slot(t, slot)), slot};
}

object *key_table_next(const key_table *t, key_iterator *it) {
    if (!t->slots) return table_next(&t->all, &it->place);
    while (it->slot < SLOT_COUNT) {
        object *o = table_next(&t->slots->tables[it->slot].table, &it->place);
        if (o) return o;
        *it = (key_iterator){.slot = used_slot_from(t->slots, it->slot + 1)};
    }
    return NULL;
}

/* The slot is in the cursor's low bits, so that it stays as small as a table's own. */
static uint64_t cursor_after(const key_table *t, unsigned slot, uint64_t in_table) {
    return in_table ? in_table * SLOT_COUNT + slot : used_slot_from(t->slots, slot + 1) % SLOT_COUNT;
}

uint64_t key_table_scan(const key_table *t, uint64_t cursor, void (*visit)(void *context, void *o), void *context) {
    if (!t->slots) return table_scan(&t->all, cursor, visit, context);
    unsigned slot = cursor % SLOT_COUNT;
    return cursor_after(t, slot, table_scan(&t->slots->tables[slot].table, cursor / SLOT_COUNT, visit, context));
}

uint64_t key_table_relocate(key_table *t, uint64_t cursor, table_relocator *relocate, void *context) {
    if (!t->slots) return table_relocate(&t->all, cursor, relocate, context);
    unsigned slot = cursor % SLOT_COUNT;
    return cursor_after(t, slot, table_relocate(&t->slots->tables[slot].table, cursor / SLOT_COUNT, relocate, context));
}

bool key_table_drain_some(key_table *t) {
    slot_tables *s = t->slots;
    if (!s) return table_drain_some(&t->all, release_object);
    if (!table_drain_some(&s->tables[s->drained].table, release_object)) return false;
    s->drained = used_slot_from(s, s->drained + 1);
    if (s->drained < SLOT_COUNT) return false;
    mem_free(s);
    *t = key_table_empty();
    return true;
}

size_t key_table_memory(const key_table *t) {
    return t->slots ? sizeof *t->slots + t->slots->table_bytes : table_memory(&t->all);
}

size_t key_table_buckets(const key_table *t) { return t->slots ? t->slots->buckets : t->all.bucket_count; }
