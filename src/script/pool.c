#include "script/pool.h"

#include "base/bytes.h"

/* Sanitizers, which run on libc's allocator, must see every block freed. */
#ifdef USE_JEMALLOC
enum { MOST_SPARE_BYTES = 1 << 20 };
#else
enum { MOST_SPARE_BYTES = 0 };
#endif

block_pool lua_pool = {.room = MOST_SPARE_BYTES};

static void *reallocate(void *block, size_t old_size, size_t size) {
    void *moved = size <= SIZE_MAX / 2 ? mem_try_realloc(block, pool_rounded(size)) : NULL;
    if (moved) lua_pool.held += pool_rounded(size) - pool_rounded(old_size);
    return moved;
}

void *pool_take_fresh(size_t size) { return reallocate(NULL, 0, size); }

void *pool_resize(void *block, size_t old_size, size_t size) {
    if (old_size > POOL_LARGEST || size > POOL_LARGEST) return reallocate(block, old_size, size);
    if (pool_class(old_size) == pool_class(size)) return block;
    void *moved = pool_take(size);
    if (!moved) return NULL;
    copy_bytes(moved, block, min_size(old_size, size));
    pool_give_back(block, old_size);
    return moved;
}
