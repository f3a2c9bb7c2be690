#include "base/mem.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/panic.h"

enum { BIG_BLOCK = 1 << 20 };

mem_relocation_counts mem_relocations;

static const size_t nothing, *left_out = &nothing;
static atomic_size_t ceiling = SIZE_MAX;

void mem_set_ceiling(size_t bytes) { ceiling = bytes; }
void mem_leave_out(const size_t *bytes) { left_out = bytes; }

#ifdef USE_JEMALLOC
#include <jemalloc/jemalloc.h>

#if JEMALLOC_VERSION_MAJOR * 100 + JEMALLOC_VERSION_MINOR >= 502
/* Stream blocks are one page each, and jemalloc would keep a slab, with 3% of metadata, for every one of them. Huge
 * blocks get no arena of their own, whose address space no small block could ever use again. A queue frees long runs of
 * pages, which jemalloc would rather leave resident than split for a small block. */
__attribute__((used)) const char *malloc_conf =
    "slab_sizes:4096-4096:16,oversize_threshold:0,lg_extent_max_active_fit:30";
#endif

/* jemalloc counts each thread's bytes anyway, so accounting costs nothing per allocation. The main thread's counters
 * are read in place, and the others add theirs to one sum. */
typedef struct {
    const uint64_t *allocated, *freed;
    uint64_t published;
} thread_counters;

static thread_counters main_thread;
static _Atomic uint64_t other_threads;
static pthread_key_t thread_end;

static void count_allocated(const void *block) { (void)block; }
static void count_freed(const void *block) { (void)block; }

static void read_control(const char *name, void *value, size_t size) {
    if (mallctl(name, value, &size, NULL, 0) != 0) panic("jemalloc was built without statistics: no %s", name);
}

static thread_counters own_counters(void) {
    thread_counters own = {0};
    read_control("thread.allocatedp", (void *)&own.allocated, sizeof own.allocated);
    read_control("thread.deallocatedp", (void *)&own.freed, sizeof own.freed);
    return own;
}

static void publish(void *context) {
    thread_counters *own = context;
    uint64_t held = *own->allocated - *own->freed;
    if (held != own->published) other_threads += held - own->published;
    own->published = held;
}

__attribute__((constructor)) static void start_counting(void) {
    main_thread = own_counters();
    require(pthread_key_create(&thread_end, publish) == 0);
}

void mem_publish(void) {
    static _Thread_local thread_counters own;
    if (unlikely(!own.allocated)) {
        own = own_counters();
        pthread_setspecific(thread_end, &own);
    }
    if (own.allocated != main_thread.allocated) publish(&own);
}

/* The sum can dip for a moment, when a block is freed before its thread has published it. */
size_t mem_used(void) {
    uint64_t held =
        *main_thread.allocated - *main_thread.freed + atomic_load_explicit(&other_threads, memory_order_relaxed);
    return (size_t)max_i64((int64_t)(held - *left_out), 0);
}

size_t mem_good_size(size_t size) { return size ? nallocx(size, 0) : 0; }

mem_allocator_stats mem_read_allocator_stats(void) {
    uint64_t epoch = 1;
    mallctl("epoch", NULL, NULL, &epoch, sizeof epoch);
    mem_allocator_stats stats;
    read_control("stats.allocated", &stats.allocated, sizeof stats.allocated);
    read_control("stats.active", &stats.active, sizeof stats.active);
    read_control("stats.resident", &stats.resident, sizeof stats.resident);
    read_control("stats.arenas.0.retained", &stats.retained, sizeof stats.retained);
    read_control("stats.arenas.0.pmuzzy", &stats.muzzy, sizeof stats.muzzy);
    stats.muzzy *= (size_t)getpagesize();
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

static void tell_all_arenas(const char *what) {
    char name[32];
    snprintf(name, sizeof name, "arena.%d.%s", MALLCTL_ARENAS_ALL, what);
    mallctl(name, NULL, NULL, NULL, 0);
}

void mem_purge(void) { tell_all_arenas("purge"); }

/* Left to itself, jemalloc ages free pages only while it is being called. */
void mem_give_back(bool thread) {
    static bool asked, running;
    if (thread != asked) {
        mallctl("max_background_threads", NULL, NULL, &(size_t){1}, sizeof(size_t));
        running = mallctl("background_thread", NULL, NULL, &thread, sizeof thread) == 0 && thread;
        asked = thread;
    }
    if (!running) tell_all_arenas("decay");
}

/* The answer to experimental.utilization.query. A slab is a run of pages for blocks of one size. */
typedef struct {
    const char *slab_in_use; /* where the next block of this size would go */
    size_t free, places, slab_size, all_free, all_places;
} utilization;

static bool query_utilization(void *block, utilization *answer) {
    static size_t name[3], name_length;
    if (!name_length) {
        name_length = countof(name);
        if (mallctlnametomib("experimental.utilization.query", name, &name_length) != 0) name_length = 0;
    }
    return name_length &&
           mallctlbymib(name, name_length, answer, &(size_t){sizeof *answer}, (void *)&block, sizeof block) == 0;
}

void mem_flush_cache(void) { mallctl("thread.tcache.flush", NULL, NULL, NULL, 0); }

bool mem_can_relocate(void) {
    utilization answer;
    void *block = mem_alloc(1);
    bool answered = query_utilization(block, &answer);
    mem_free(block);
    return answered;
}

/* Slabs that are a little fuller than the average are emptied too, or evenly spread holes would never close. The
 * thread's cache is bypassed, since it would hand out the very places that were just freed. */
void *mem_relocate(void *block) {
    utilization u;
    if (!block || !query_utilization(block, &u)) return block;
    bool is_target = (uintptr_t)block - (uintptr_t)u.slab_in_use < u.slab_size;
    bool is_sparse = u.free > 0 && u.all_free >= u.places && 8 * u.free * u.all_places >= 7 * u.all_free * u.places;
    size_t size = is_sparse && !is_target ? u.slab_size / u.places : 0;
    void *moved = size ? mallocx(size, MALLOCX_TCACHE_NONE) : NULL;
    ++*(moved ? &mem_relocations.moved : &mem_relocations.left);
    if (!moved) return block;
    memcpy(moved, block, size);
    dallocx(block, MALLOCX_TCACHE_NONE);
    return moved;
}

static unsigned settled_arena;

static void make_settled_arena(void) { read_control("arenas.create", &settled_arena, sizeof settled_arena); }

static void *allocate_settled(size_t size) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_settled_arena);
    return mallocx(size, MALLOCX_ARENA(settled_arena) | MALLOCX_TCACHE_NONE);
}

#else
#include <malloc.h>

static atomic_size_t used;

static void count_allocated(void *block) { used += malloc_usable_size(block); }
static void count_freed(const void *block) { used -= mem_size_of(block); }

size_t mem_used(void) { return used - *left_out; }
void mem_publish(void) {}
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

/* A trim walks the whole heap, so it waits until much has been freed and the freeing has ended. */
void mem_give_back(bool thread) {
    static size_t highest, previous;
    (void)thread;
    size_t now = used;
    highest = max_size(highest, now);
    if (now >= previous && highest - now > highest / 4 + BIG_BLOCK) {
        mem_purge();
        highest = now;
    }
    previous = now;
}

void mem_flush_cache(void) {}
bool mem_can_relocate(void) { return false; }
void *mem_relocate(void *block) { return block; }
static void *allocate_settled(size_t size) { return malloc(size); }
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

static void *resize(void *block, size_t size) {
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

void *mem_try_realloc(void *block, size_t size) {
    if (unlikely(size >= BIG_BLOCK) && size > mem_size_of(block) && size > ceiling - min_size(mem_used(), ceiling))
        return NULL;
    return resize(block, size);
}

void *mem_realloc(void *block, size_t size) { return granted(resize(block, size), size); }

void *mem_realloc_array(void *block, size_t count, size_t item_size) {
    size_t size;
    require(!__builtin_mul_overflow(count, item_size, &size));
    return mem_realloc(block, size);
}

void *mem_realloc_settled(void *block, size_t count, size_t item_size) {
    size_t size;
    require(!__builtin_mul_overflow(count, item_size, &size));
    void *settled = counted(allocate_settled(max_size(size, 1)), size);
    if (block) memcpy(settled, block, min_size(size, mem_size_of(block)));
    mem_free(block);
    return settled;
}

void *mem_zalloc_settled(size_t size) { return memset(mem_realloc_settled(NULL, 1, size), 0, size); }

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
