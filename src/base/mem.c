#include "base/mem.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/panic.h"

static const size_t nothing, *left_out = &nothing;

void mem_leave_out(const size_t *bytes) { left_out = bytes; }

#ifdef USE_JEMALLOC
#include <jemalloc/jemalloc.h>

#if JEMALLOC_VERSION_MAJOR * 100 + JEMALLOC_VERSION_MINOR >= 502
/* Stream blocks are one page each, and jemalloc would keep a slab, with 3% of metadata, for every one of them. */
__attribute__((used)) const char *malloc_conf = "slab_sizes:4096-4096:16";
#endif

/* jemalloc counts each thread's bytes anyway, so accounting costs nothing per allocation. */
static const uint64_t *thread_allocated, *thread_freed;

static void count_allocated(const void *block) { (void)block; }
static void count_freed(const void *block) { (void)block; }

static void read_control(const char *name, void *value, size_t size) {
    if (mallctl(name, value, &size, NULL, 0) != 0) panic("jemalloc was built without statistics: no %s", name);
}

size_t mem_used(void) {
    if (unlikely(!thread_allocated)) {
        read_control("thread.allocatedp", (void *)&thread_allocated, sizeof thread_allocated);
        read_control("thread.deallocatedp", (void *)&thread_freed, sizeof thread_freed);
    }
    return (size_t)(*thread_allocated - *thread_freed) - *left_out;
}

size_t mem_good_size(size_t size) { return size ? nallocx(size, 0) : 0; }

mem_allocator_stats mem_read_allocator_stats(void) {
    uint64_t epoch = 1;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    mem_allocator_stats stats;
    read_control("stats.allocated", &stats.allocated, sizeof stats.allocated);
    read_control("stats.active", &stats.active, sizeof stats.active);
    read_control("stats.resident", &stats.resident, sizeof stats.resident);
    return stats;
}

const char *mem_allocator_name(void) {
    static char name[32];
    snprintf(name, sizeof name, "jemalloc-%d.%d.%d", JEMALLOC_VERSION_MAJOR, JEMALLOC_VERSION_MINOR,
             JEMALLOC_VERSION_BUGFIX);
    return name;
}

bool mem_allocator_report(void (*write)(void *context, const char *text), void *context) {
    malloc_stats_print(write, context, NULL);
    return true;
}

void mem_purge(void) {
    char name[32];
    snprintf(name, sizeof name, "arena.%d.purge", MALLCTL_ARENAS_ALL);
    mallctl(name, NULL, NULL, NULL, 0);
}

#else
#include <malloc.h>

static size_t used;

static void count_allocated(void *block) { used += malloc_usable_size(block); }
static void count_freed(const void *block) { used -= mem_size_of(block); }

size_t mem_used(void) { return used - *left_out; }
size_t mem_good_size(size_t size) { return size; }
mem_allocator_stats mem_read_allocator_stats(void) { return (mem_allocator_stats){0}; }
const char *mem_allocator_name(void) { return "libc"; }

bool mem_allocator_report(void (*write)(void *context, const char *text), void *context) {
    (void)write;
    (void)context;
    return false;
}

void mem_purge(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}
#endif

size_t mem_size_of(const void *block) { return block ? malloc_usable_size((void *)block) : 0; }

static void *granted(void *block, size_t size) {
    if (unlikely(!block)) panic("Out Of Memory allocating %zu bytes!", size);
    return block;
}

static void *counted(void *block, size_t size) {
    count_allocated(granted(block, size));
    return block;
}

void *mem_alloc(size_t size) { return counted(malloc(size ? size : 1), size); }
void *mem_zalloc(size_t size) { return counted(calloc(1, size ? size : 1), size); }
void *mem_alloc_aligned(size_t alignment, size_t size) { return counted(aligned_alloc(alignment, size), size); }

void *mem_try_realloc(void *block, size_t size) {
    count_freed(block);
    size = max_size(size, 1);
    void *moved = block ? realloc(block, size) : malloc(size); /* jemalloc has a fast path for malloc alone */
    if (!moved) {
        count_allocated(block);
        return NULL;
    }
    count_allocated(moved);
    return moved;
}

void *mem_realloc(void *block, size_t size) { return granted(mem_try_realloc(block, size), size); }

void *mem_realloc_array(void *block, size_t count, size_t item_size) {
    size_t size;
    require(!__builtin_mul_overflow(count, item_size, &size));
    return mem_realloc(block, size);
}

void mem_prefault(void *bytes, size_t size) {
#ifdef MADV_POPULATE_WRITE
    static size_t peak;
    if (mem_used() <= peak) return; /* probably reused pages, for which the call would only cost time */
    peak = mem_used();
    size_t into_page = (uintptr_t)bytes % (size_t)getpagesize();
    madvise((char *)bytes - into_page, into_page + size, MADV_POPULATE_WRITE); /* a hint: Linux before 5.14 refuses */
#else
    (void)bytes;
    (void)size;
#endif
}

void *mem_dup(const void *bytes, size_t size) {
    void *copy = mem_alloc(size);
    if (size) memcpy(copy, bytes, size);
    return copy;
}

char *mem_strdup(const char *text) { return mem_dup(text, strlen(text) + 1); }

void mem_free(void *block) {
    count_freed(block);
    free(block);
}
