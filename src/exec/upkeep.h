/* Work that the server does to its data unasked: eviction and active expiry. Each removal has its own commit. */
#pragma once

#include "base/compiler.h"

void upkeep_setup(void);

/* Adds a source of bytes that maxmemory does not count, since evicting makes them grow: AOF and replica buffers. */
void upkeep_exempt_memory(size_t (*bytes)(void));
size_t upkeep_exempt_bytes(void);

/* Whether memory is over maxmemory, on a server that heeds it. */
bool upkeep_memory_is_full(void);
/* Evicts toward maxmemory for a slice of time, and for as much longer as it takes to keep up with writers. Returns
 * false if memory is full and nothing more can go. */
bool upkeep_make_room(void);
/* Whether that failed, and memory is still full. Being full alone refuses nothing, since keys may be left to evict. */
bool upkeep_is_out_of_room(void);

/* One slice of expiry, eviction and freeing. Returns true if there is more to do at once. */
bool upkeep_run(void);

/* DEBUG SET-ACTIVE-EXPIRE. */
void upkeep_set_active_expiry(bool on);
/* Slices of expiry, of a millisecond or more, that ran out of time. */
extern uint64_t upkeep_expiry_overruns;
