/* Where the memory goes, for INFO and MEMORY. */
#pragma once

#include "base/mem.h"
#include "db/db.h"
#include "server/stats.h"

/* How far one measure of memory exceeds another. */
typedef struct {
    double ratio;
    int64_t bytes;
} memory_excess;

typedef struct {
    size_t used, peak, startup, resident;
    size_t backlog, aof_buffer, scripts, overhead, dataset;
    size_t keys, bytes_per_key;
    stats_clients clients;
    mem_allocator_stats allocator;
    double peak_percent, dataset_percent;
    memory_excess allocator_fragmentation, allocator_resident, outside_allocator, fragmentation;
} footprint;

footprint footprint_measure(void);
