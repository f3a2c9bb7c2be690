/* Getting cold payloads back.
 *
 * The engine can neither wait nor fail. So a cursor that cannot have a payload yields an entry with no fields, and
 * counts a *miss*. Whoever uses fields makes sure of them in one of two ways:
 * - A reader reads, and throws its work away if `fetch_misses` has moved.
 * - A writer says what it needs before it changes anything, and stops if `fetch_misses` has moved.
 *
 * Between fetch_begin(true) and fetch_end, the disk is read by threads, and what is not there yet is a miss. At all
 * other times it is read on the spot, and only a failure is. */
#pragma once

#include "stream/cursor.h"
#include "stream/parcel.h"

extern uint64_t fetch_misses;

typedef struct {
    uint64_t reads, failures;
    size_t cached_bytes;
} fetch_census;
extern fetch_census fetch_stats;

static inline bool fetch_may_be_needed(void) { return unlikely(parcel_bytes.cold != 0); }

typedef enum { FETCH_DONE, FETCH_UNDER_WAY, FETCH_FAILED } fetch_outcome;

/* A *demand* lasts from one to the other. What it has needed stays until the next begins, or the turn ends. */
void fetch_begin(bool may_wait);
fetch_outcome fetch_end(void);
/* How the present one stands. Outside of one, FETCH_DONE. */
fetch_outcome fetch_outcome_so_far(void);
/* The cause of the latest failure, in words. */
const char *fetch_problem(void);

/* Demands have rising numbers: that of the latest, and the lowest that still waits for the disk, or UINT64_MAX. */
uint64_t fetch_demand(void);
uint64_t fetch_first_unmet(void);
/* What that demand and later ones have needed stays, since they will be made again. UINT64_MAX for none. */
void fetch_keep_from(uint64_t demand);
/* Drops the rest, the least recently used first, until the cache is within its limit. */
void fetch_trim(void);
extern size_t fetch_cache_limit;
/* Call it several times a second. */
void fetch_tick(void);

/* Each returns false after a miss. An entry that does not exist is no miss. */
bool fetch_need_entry_slowly(const stream *s, stream_id id);
static inline bool fetch_need_entry(const stream *s, stream_id id) {
    return !fetch_may_be_needed() || fetch_need_entry_slowly(s, id);
}
/* The `count` entries after the cursor. */
bool fetch_need_next(stream_cursor at, uint64_t count);
/* Starts to read the blocks that follow those entries. */
void fetch_ahead(stream_cursor at, uint64_t count);

/* For parcel.c: a cold parcel's stored bytes, which last until the next call, or NULL after a miss; and its end. */
const uint8_t *fetch_bytes(parcel *p);
void fetch_forget(parcel *p);
