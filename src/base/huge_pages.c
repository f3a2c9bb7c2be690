#include "base/huge_pages.h"

#ifdef USE_JEMALLOC
#include <jemalloc/jemalloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <time.h>

#include "base/clock.h"

enum {
    LARGEST_SLAB = 28 << 10, /* of those that jemalloc sizes by itself */
    BLOCK_SLAB = 64 << 10,   /* see malloc_conf */
    SMALL_HEAP = 8 << 20,
    BIG_HEAP = 256 << 20, /* from here on, an unused end is under 1% */
    FAST_US = 100 * 1000, /* to fill one */
    BULK_US = 15 * 1000,  /* likewise, by writers for whom the rate counts and not a single wait */
    PAUSE_MS = 10,
    SLOW_FAULT_US = 4000, /* the kernel had to compact memory for it, or a hypervisor to find some */
    SLOW_BULK_FAULT_US = 16000,
    SLOW_FAULTS_BORNE = 3,
    REST_US = 1000 * 1000
};

/* jemalloc is told that new address space is not committed, so it announces each piece before its first use. */
static extent_hooks_t *standard, hooks;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char *start, *frontier, *end; /* the latest mapping. From `frontier` on, it has never been used */
static size_t used, slow_in_a_row;
static int64_t crossed_us, moved_us, rest_until_us;
static atomic_bool has_spare_end; /* to be given back: from `frontier` to the end of its huge page */
static atomic_bool are_allowed = true;
static bool in_child;

static size_t to_boundary(const char *at) { return -(uintptr_t)at % HUGE_PAGE_SIZE; }

static void give_back_spare_end(void) {
    if (has_spare_end) madvise(frontier, to_boundary(frontier), MADV_DONTNEED);
    has_spare_end = false;
}

static int64_t thread_cpu_us(void) {
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return (int64_t)t.tv_sec * 1000000 + t.tv_nsec / 1000;
}

/* The advice is taken back at once, or khugepaged would fill every hole that a purge leaves. */
static void fault_in(char *page, int64_t slow_us) {
    int64_t began = thread_cpu_us();
    madvise(page, HUGE_PAGE_SIZE, MADV_HUGEPAGE);
    *(volatile char *)page = 0;
    madvise(page, HUGE_PAGE_SIZE, MADV_NOHUGEPAGE);
    slow_in_a_row = thread_cpu_us() - began > slow_us ? slow_in_a_row + 1 : 0;
    if (slow_in_a_row >= SLOW_FAULTS_BORNE) rest_until_us = moved_us + REST_US;
}

/* Another extent may end in pages that its owner never touches, and that a huge page would make resident. */
static bool gets_filled(size_t extent_size) { return extent_size <= LARGEST_SLAB || extent_size == BLOCK_SLAB; }

static void advance(char *to, size_t extent_size) {
    char *page = frontier + to_boundary(frontier);
    used += (size_t)(to - frontier);
    frontier = to;
    moved_us = clock_monotonic_us();
    if (to <= page) return;
    bool is_worth_it = used >= BIG_HEAP || (used >= SMALL_HEAP && moved_us - crossed_us < FAST_US);
    bool fits = gets_filled(extent_size) && end - page >= HUGE_PAGE_SIZE && to - page <= HUGE_PAGE_SIZE;
    bool takes_one = is_worth_it && fits && are_allowed && moved_us >= rest_until_us;
    if (takes_one) fault_in(page, moved_us - crossed_us < BULK_US ? SLOW_BULK_FAULT_US : SLOW_FAULT_US);
    crossed_us = clock_monotonic_us();
    has_spare_end = takes_one && used < BIG_HEAP;
}

static void *map_extent(extent_hooks_t *self, void *at, size_t size, size_t alignment, bool *zeroed, bool *committed,
                        unsigned arena) {
    (void)self;
    if (at || *committed || in_child) return standard->alloc(standard, at, size, alignment, zeroed, committed, arena);
    char *mapped =
        standard->alloc(standard, NULL, size, max_size(alignment, HUGE_PAGE_SIZE), zeroed, &(bool){true}, arena);
    if (!mapped) return NULL;
    madvise(mapped, size, MADV_NOHUGEPAGE); /* so that fault_in leaves it one mapping in the kernel's eyes */
    pthread_mutex_lock(&lock);
    give_back_spare_end();
    start = frontier = mapped;
    end = mapped + size;
    pthread_mutex_unlock(&lock);
    return mapped;
}

/* False is success. */
static bool commit_extent(extent_hooks_t *self, void *extent, size_t size, size_t offset, size_t length,
                          unsigned arena) {
    (void)self, (void)size, (void)arena;
    if (in_child) return false;
    uintptr_t from = (uintptr_t)extent + offset, to = from + length;
    pthread_mutex_lock(&lock);
    if (from < (uintptr_t)end && to > (uintptr_t)frontier) {
        advance(start + (min_size(to, (uintptr_t)end) - (uintptr_t)start), length);
    }
    pthread_mutex_unlock(&lock);
    return false;
}

/* Another thread may have held the lock. */
static void leave_to_parent(void) {
    in_child = true;
    has_spare_end = false;
}

void huge_pages_start(void) {
    static const char name[] = "arena.0.extent_hooks";
    if (mallctl(name, (void *)&standard, &(size_t){sizeof(void *)}, NULL, 0) != 0) return;
    hooks = *standard;
    hooks.alloc = map_extent;
    hooks.commit = commit_extent;
    hooks.decommit = NULL;
    pthread_atfork(NULL, NULL, leave_to_parent);
    mallctl(name, NULL, NULL, (void *)&(extent_hooks_t *){&hooks}, sizeof(void *));
}

int huge_pages_review(bool allow_more) {
    atomic_store_explicit(&are_allowed, allow_more, memory_order_relaxed);
    if (likely(!atomic_load_explicit(&has_spare_end, memory_order_relaxed))) return 0;
    pthread_mutex_lock(&lock);
    if (clock_monotonic_us() - moved_us >= PAUSE_MS * INT64_C(1000)) give_back_spare_end();
    pthread_mutex_unlock(&lock);
    return has_spare_end ? PAUSE_MS : 0;
}

#else
void huge_pages_start(void) {}
int huge_pages_review(bool allow_more) {
    (void)allow_more;
    return 0;
}
#endif
