/* Work that the server does to its data unasked: eviction and active expiry. Each removal has its own commit. */
#pragma once

#include "exec/feature.h"

extern const feature housekeeping_feature;

/* Whether memory is over maxmemory, on a server that heeds it. */
bool housekeeping_memory_is_full(void);
/* Evicts toward maxmemory for a slice of time, and for as much longer as it takes to keep up with writers. Returns
 * false if memory is full and nothing more can go. */
bool housekeeping_make_room(void);
/* Whether that failed, and memory is still full. Being full alone refuses nothing, since keys may be left to evict. */
bool housekeeping_is_out_of_room(void);

/* DEBUG SET-ACTIVE-EXPIRE. */
void housekeeping_set_active_expiry(bool on);

typedef struct {
    uint64_t expiry_overruns; /* slices of expiry, of a millisecond or more, that ran out of time */
    uint64_t expired, expiry_ticks;
    int64_t full_since; /* the Unix ms since which memory is over maxmemory, or 0 */
    uint64_t full_ms;   /* the earlier times like that, together */
} housekeeping_counters;
extern housekeeping_counters housekeeping_stats;
