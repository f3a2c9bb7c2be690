/* The limits under which the kernel refuses memory to this process, or kills it. */
#pragma once

#include "base/compiler.h"

typedef struct {
    const char *name; /* for the log; NULL if there is no limit */
    uint64_t bytes;
    int64_t free;
} memory_limit;

/* The one with the least free memory, among those of the address space, of the data segment, and of the cgroup (version
 * 1 or 2) and its ancestors. `reusable` bytes of address space count as free, and so do a cgroup's page cache and the
 * swap that it may use. `root` is put before /proc and /sys. It reads a few small files. */
memory_limit memory_limit_tightest(const char *root, size_t reusable);

/* The machine's physical memory. */
size_t memory_installed(void);
