/* Linear probing. A removal moves later slots back, so there are no tombstones. */
#include "stream/number_map.h"

#include "base/hash.h"
#include "base/mem.h"

enum { SHARDS = 1 << NUMBER_MAP_SHARD_BITS, FIRST_CAPACITY = 4, KEPT_CAPACITY = 64 };

/* Clients choose the numbers, so each step mixes in a salt that they cannot know. */
ALWAYS_INLINE uint64_t hash_of(const number_map *map, uint64_t first, uint64_t second) {
    uint64_t hash = (first ^ map->salt) * 0x9e3779b97f4a7c15;
    hash = ((hash ^ hash >> 32) + second) * (map->salt | 1);
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
    return hash ^ hash >> 32;
}

ALWAYS_INLINE number_shard *shard_for(const number_map *map, uint64_t hash) {
    return &map->shards[hash >> (64 - NUMBER_MAP_SHARD_BITS)];
}

/* The pair's slot, or the free one where it would go. */
ALWAYS_INLINE number_slot *probe(const number_shard *shard, uint64_t hash, uint64_t first, uint64_t second) {
    for (;; hash++) {
        number_slot *slot = &shard->slots[hash & (shard->capacity - 1)];
        if (!slot->value || (slot->first == first && slot->second == second)) return slot;
    }
}

static NOINLINE void resize(const number_map *map, number_shard *shard, uint32_t capacity) {
    number_shard old = *shard;
    shard->slots = mem_zalloc(capacity * sizeof(number_slot));
    shard->capacity = capacity;
    for (uint32_t i = 0; i < old.capacity; i++) {
        number_slot moved = old.slots[i];
        if (moved.value) *probe(shard, hash_of(map, moved.first, moved.second), moved.first, moved.second) = moved;
    }
    mem_free(old.slots);
}

uint64_t number_map_get(const number_map *map, uint64_t first, uint64_t second) {
    if (!map->count) return 0;
    uint64_t hash = hash_of(map, first, second);
    const number_shard *shard = shard_for(map, hash);
    return shard->count ? probe(shard, hash, first, second)->value : 0;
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
    if (unlikely(--shard->count < shard->capacity / 8 && shard->capacity > KEPT_CAPACITY))
        resize(map, shard, shard->capacity / 2);
}

uint64_t number_map_add(number_map *map, uint64_t first, uint64_t second, uint64_t change) {
    if (unlikely(!map->shards))
        *map = (number_map){mem_zalloc(SHARDS * sizeof(number_shard)), hash_bytes(SLICE("number_map")), 0};
    uint64_t hash = hash_of(map, first, second);
    number_shard *shard = shard_for(map, hash);
    if (unlikely(shard->count >= shard->capacity / 2))
        resize(map, shard, shard->capacity ? 2 * shard->capacity : FIRST_CAPACITY);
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
    if (!shard->count) return 0;
    number_slot *slot = probe(shard, hash, first, second);
    uint64_t value = slot->value;
    if (value) vacate(map, shard, slot);
    return value;
}

void number_map_clear(number_map *map) {
    for (size_t i = 0; map->shards && i < SHARDS; i++) mem_free(map->shards[i].slots);
    mem_free(map->shards);
    *map = (number_map){0};
}

size_t number_map_memory(const number_map *map) {
    size_t bytes = 0;
    for (size_t i = 0; map->shards && i < SHARDS; i++)
        bytes += sizeof(number_shard) + map->shards[i].capacity * sizeof(number_slot);
    return bytes;
}
