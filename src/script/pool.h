/* The memory of the Lua states. A script makes and drops many small blocks, and Lua names a block's size when it frees
 * it, so freed ones wait in lists by size: taking one is a few instructions. The lists are bounded. */
#pragma once

#include "base/mem.h"

enum { POOL_GRAIN = 16, POOL_LARGEST = 256 };

typedef struct pool_spare {
    struct pool_spare *next;
} pool_spare;

typedef struct {
    pool_spare *spares[POOL_LARGEST / POOL_GRAIN + 1];
    size_t room; /* bytes that the lists may still take */
    size_t held; /* from the allocator, spares included */
} block_pool;

extern block_pool lua_pool;

/* NULL if there is no memory. */
void *pool_take_fresh(size_t size);
void *pool_resize(void *block, size_t old_size, size_t size);

static inline size_t pool_class(size_t size) { return (size + POOL_GRAIN - 1) / POOL_GRAIN; }
static inline size_t pool_rounded(size_t size) { return pool_class(size) * POOL_GRAIN; }

/* `size` is not 0. */
ALWAYS_INLINE void *pool_take(size_t size) {
    pool_spare *spare = size <= POOL_LARGEST ? lua_pool.spares[pool_class(size)] : NULL;
    if (unlikely(!spare)) return pool_take_fresh(size);
    lua_pool.spares[pool_class(size)] = spare->next;
    __builtin_prefetch(spare->next, 1); /* it was last touched a whole cycle of the collector ago */
    lua_pool.room += pool_rounded(size);
    return spare;
}

ALWAYS_INLINE void pool_give_back(void *block, size_t size) {
    if (unlikely(size > POOL_LARGEST || lua_pool.room < POOL_LARGEST)) {
        lua_pool.held -= pool_rounded(size);
        mem_free(block);
        return;
    }
    pool_spare *spare = block;
    spare->next = lua_pool.spares[pool_class(size)];
    lua_pool.spares[pool_class(size)] = spare;
    lua_pool.room -= pool_rounded(size);
}
