/* Allocation with accounting. Only the main thread allocates and frees through here. */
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

/* For sizes that a client chose. Returns NULL, with `block` intact, when there is no memory. */
void *mem_try_realloc(void *block, size_t size);

void mem_free(void *block);

/* Maps the pages of bytes that are about to be written in one system call, instead of a fault for each. */
void mem_prefault(void *bytes, size_t size);

/* The bytes that `block` really occupies, and that a request of `size` would. */
size_t mem_size_of(const void *block);
size_t mem_good_size(size_t size);

/* Bytes allocated now. A few instructions. */
size_t mem_used(void);
/* From now on mem_used leaves out `*bytes`, a count that the caller keeps: Lua's heap, which 5.0 reports apart. */
void mem_leave_out(const size_t *bytes);

typedef struct {
    size_t allocated, active, resident;
} mem_allocator_stats;

/* All zero when the allocator keeps no figures. */
mem_allocator_stats mem_read_allocator_stats(void);
const char *mem_allocator_name(void);
/* Gives the allocator's own report to `write`, piece by piece. Returns false if it has none. */
bool mem_allocator_report(void (*write)(void *context, const char *text), void *context);
/* Returns unused pages to the kernel. */
void mem_purge(void);
