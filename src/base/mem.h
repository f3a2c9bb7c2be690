/* Allocation with accounting. Any thread may allocate and free through here, if it calls mem_publish. */
#pragma once

#include "base/compiler.h"

/* These never return NULL: running out of memory ends the process. */
void *mem_alloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_zalloc(size_t size) __attribute__((malloc, returns_nonnull));
void *mem_alloc_aligned(size_t alignment, size_t size) __attribute__((malloc, returns_nonnull));
void *mem_realloc(void *block, size_t size) __attribute__((returns_nonnull));
void *mem_realloc_array(void *block, size_t count, size_t item_size) __attribute__((returns_nonnull));
void *mem_dup(const void *bytes, size_t size) __attribute__((returns_nonnull));
char *mem_strdup(const char *text) __attribute__((returns_nonnull));

/* For sizes that a client chose. Returns NULL, with `block` intact, when there is no memory, or the block is big and
 * would take mem_used past the ceiling. */
void *mem_try_realloc(void *block, size_t size);
/* SIZE_MAX is none. */
void mem_set_ceiling(size_t bytes);

void mem_free(void *block);

/* Maps the pages of bytes that are about to be written in one system call, instead of a fault for each. */
void mem_prefault(void *bytes, size_t size);

/* The bytes that `block` really occupies, and that a request of `size` would. */
size_t mem_size_of(const void *block);
size_t mem_good_size(size_t size);

/* Bytes allocated now, by all threads. A few instructions. */
size_t mem_used(void);
/* Adds what the calling thread has allocated and freed since its last call to mem_used. Every thread but the main one
 * calls it after each piece of work, before it hands that over. After the first call, the thread's end is counted too.
 */
void mem_publish(void);
/* From now on mem_used leaves out `*bytes`, a count that the caller keeps: Lua's heap, which 5.0 reports apart. */
void mem_leave_out(const size_t *bytes);

typedef struct {
    size_t allocated, active, resident, muzzy;
    size_t retained; /* address space that the main thread can use again */
} mem_allocator_stats;

/* All zero when the allocator keeps no figures. */
mem_allocator_stats mem_read_allocator_stats(void);
const char *mem_allocator_name(void);
/* Gives the allocator's own report to `write`, piece by piece. Returns false if it has none. */
bool mem_allocator_report(void (*write)(void *context, const char *text), void *context);
/* Returns unused pages to the kernel. */
void mem_purge(void);
/* Has that happen by itself within seconds, even if the process is idle. Call it after any fork into the background,
 * and then a few times a second. With no `thread`, the calls do the work. */
void mem_give_back(bool thread);

/* Defragmentation. mem_relocate moves a block (or NULL) out of a page that is emptier than most of its size, and
 * returns its address. Only for the main thread. */
bool mem_can_relocate(void);
void *mem_relocate(void *block);
/* For blocks that outlive their neighbours, or never move. They get pages of their own, since a few of them among other
 * blocks would keep every page from being emptied. Slower than the rest. As mem_realloc_array, and as mem_zalloc. */
void *mem_realloc_settled(void *block, size_t count, size_t item_size) __attribute__((returns_nonnull));
void *mem_zalloc_settled(size_t size) __attribute__((returns_nonnull));
/* Lets go of the free blocks that this thread keeps at hand, each of which may be all that holds a page. */
void mem_flush_cache(void);

typedef struct {
    uint64_t moved, left;
} mem_relocation_counts;
extern mem_relocation_counts mem_relocations;
