/* Linear probing. A removal moves later slots back, so there are no tombstones. */
#include "stream/number_map.h"

#include "base/hash.h"
#include "base/mem.h"

/* A collision costs a mispredicted branch, which is most of an operation. So a map of one shard is kept nearly empty
 * for as long as that is cheap, and never shrinks, since it fills and drains with every batch of jobs. */
enum { SHARDS = 32, FIRST_CAPACITY = 8, KEPT_CAPACITY = 64, LONE_CAPACITY = 8192, SPARSE_SHARE = 8 };

/* Clients choose the numbers, so each step mixes in a salt that they cannot know. */
ALWAYS_INLINE uint64_t hash_of(const number_map *map, uint64_t first, uint64_t second) {
    uint64_t hash = (first ^ map->salt) * 0x9e3779b97f4a7c15;
    hash = ((hash ^ hash >> 32) + second) * (map->salt | 1);
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

ALWAYS_INLINE number_shard *shard_for(const number_map *map, uint64_t hash) {
    return &map->shards[hash >> 56 & (map->shard_count - 1)];
}

/* The pair's slot, or the free one where it would go. */
ALWAYS_INLINE number_slot *probe(const number_shard *shard, uint64_t hash, uint64_t first, uint64_t second) {
    for (;; hash++) {
        number_slot *slot = &shard->slots[hash & (shard->capacity - 1)];
        if (!slot->value || (slot->first == first && slot->second == second)) return slot;
    }
}

/* Moves the slots of `old` to the shards where they belong, which have room. */
static void spread(const number_map *map, number_shard old) {
    for (uint32_t i = 0; i < old.capacity; i++) {
        number_slot moved = old.slots[i];
        if (!moved.value) continue;
        uint64_t hash = hash_of(map, moved.first, moved.second);
        number_shard *shard = shard_for(map, hash);
        *probe(shard, hash, moved.first, moved.second) = moved;
        shard->count++;
    }
    mem_free(old.slots);
}

static number_shard empty_shard(uint32_t capacity) {
    return (number_shard){mem_zalloc(capacity * sizeof(number_slot)), 0, capacity};
}

static NOINLINE void resize(const number_map *map, number_shard *shard, uint32_t capacity) {
    number_shard old = *shard;
    *shard = empty_shard(capacity);
    spread(map, old);
}

static NOINLINE void split(number_map *map) {
    number_shard lone = map->shards[0];
    map->shards = mem_realloc_array(map->shards, SHARDS, sizeof lone);
    map->shard_count = SHARDS;
    uint32_t counts[SHARDS] = {0};
    for (const number_slot *slot = lone.slots; slot < lone.slots + lone.capacity; slot++)
        counts[shard_for(map, hash_of(map, slot->first, slot->second)) - map->shards] += slot->value != 0;
    for (size_t i = 0; i < SHARDS; i++) {
        uint32_t capacity = KEPT_CAPACITY;
        while (capacity / 2 <= counts[i]) capacity *= 2;
        map->shards[i] = empty_shard(capacity);
    }
    spread(map, lone);
}

/* For a shard that is no longer sparse. */
ALWAYS_INLINE void make_room(number_map *map, number_shard *shard) {
    bool is_lone = map->shard_count == 1, is_full = shard->count >= shard->capacity / 2;
    if (is_lone ? shard->capacity < LONE_CAPACITY : is_full) {
        resize(map, shard, 2 * shard->capacity);
    } else if (is_full) {
        split(map);
    }
}

uint64_t number_map_get(const number_map *map, uint64_t first, uint64_t second) {
    if (!map->count) return 0;
    uint64_t hash = hash_of(map, first, second);
    return probe(shard_for(map, hash), hash, first, second)->value;
}

void number_map_prefetch(const number_map *map, uint64_t first, uint64_t second) {
    if (!map->shards) return;
    uint64_t hash = hash_of(map, first, second);
    const number_shard *shard = shard_for(map, hash);
    const number_slot *slot = &shard->slots[hash & (shard->capacity - 1)];
    prefetch(slot);
    prefetch(slot + 1);
}

ALWAYS_INLINE void vacate(number_map *map, number_shard *shard, number_slot *slot) {
    size_t mask = shard->capacity - 1, hole = (size_t)(slot - shard->slots);
    for (size_t at = (hole + 1) & mask; shard->slots[at].value; at = (at + 1) & mask) {
        size_t home = hash_of(map, shard->slots[at].first, shard->slots[at].second);
        if (((at - home) & mask) < ((at - hole) & mask)) continue;
        shard->slots[hole] = shard->slots[at];
        hole = at;
    }
    shard->slots[hole].value = 0;
    map->count--;
    shard->count--;
    if (unlikely(map->shard_count > 1) && shard->count < shard->capacity / SPARSE_SHARE &&
        shard->capacity > KEPT_CAPACITY)
        resize(map, shard, shard->capacity / 2);
}

static COLD void start(number_map *map) {
    number_shard lone = empty_shard(FIRST_CAPACITY);
    *map = (number_map){mem_dup(&lone, sizeof lone), hash_bytes(SLICE("number_map")), 0, 1};
}

uint64_t number_map_add(number_map *map, uint64_t first, uint64_t second, uint64_t change) {
    if (unlikely(!map->shards)) start(map);
    uint64_t hash = hash_of(map, first, second);
    number_shard *shard = shard_for(map, hash);
    if (unlikely(shard->count > shard->capacity / SPARSE_SHARE)) {
        make_room(map, shard);
        shard = shard_for(map, hash);
    }
    number_slot *slot = probe(shard, hash, first, second);
    uint64_t sum = slot->value + change;
    shard->count += !slot->value;
    map->count += !slot->value;
    *slot = (number_slot){first, second, sum};
    if (!sum) vacate(map, shard, slot);
    return sum;
}

uint64_t number_map_take(number_map *map, uint64_t first, uint64_t second) {
    if (!map->count) return 0;
    uint64_t hash = hash_of(map, first, second);
    number_shard *shard = shard_for(map, hash);
    number_slot *slot = probe(shard, hash, first, second);
    uint64_t value = slot->value;
    if (value) vacate(map, shard, slot);
    return value;
}

void number_map_clear(number_map *map) {
    for (size_t i = 0; i < map->shard_count; i++) mem_free(map->shards[i].slots);
    mem_free(map->shards);
    *map = (number_map){0};
}

size_t number_map_memory(const number_map *map) {
    size_t bytes = 0;
    for (size_t i = 0; i < map->shard_count; i++)
        bytes += sizeof(number_shard) + map->shards[i].capacity * sizeof(number_slot);
    return bytes;
}
