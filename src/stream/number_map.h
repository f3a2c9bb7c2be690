/* A hash map from a pair of numbers to a number that is not 0. A big one is split into shards, each of which grows and
 * shrinks alone, so that neither stalls. All zero is an empty map. */
#pragma once

#include "base/compiler.h"

typedef struct {
    uint64_t first, second, value;
} number_slot;

typedef struct {
    number_slot *slots;
    uint32_t count, capacity;
} number_shard;

typedef struct {
    number_shard *shards; /* NULL until the first pair */
    uint64_t salt, count;
    uint32_t shard_count;
} number_map;

/* 0 if the pair is absent. */
uint64_t number_map_get(const number_map *map, uint64_t first, uint64_t second);
/* Starts to load the place of the pair. */
void number_map_prefetch(const number_map *map, uint64_t first, uint64_t second);
/* Adds `change` to the pair's value, wrapping round, and returns the sum. A sum of 0 removes the pair. */
uint64_t number_map_add(number_map *map, uint64_t first, uint64_t second, uint64_t change);
/* Removes the pair, and returns the value that it had. */
uint64_t number_map_take(number_map *map, uint64_t first, uint64_t second);

/* Leaves it empty and usable. */
void number_map_clear(number_map *map);
size_t number_map_memory(const number_map *map);
