/* A sorted set, ordered by score and then by member: packed within the zset-max-ziplist-* limits, and otherwise a
 * table beside a counted tree. See element.h for the common rules.
 *
 * Ranges are ranks: turn each bound into a rank, then count, walk or remove. A score must never be NaN. */
#pragma once

#include "ds/ranktree.h"
#include "types/element.h"

typedef struct zset_value zset_value;

zset_value *zset_new(void);
zset_value *zset_copy(const zset_value *z);
void zset_release(zset_value *z);
zset_value *zset_relocate(zset_value *z, uint64_t *cursor);
void zset_digest(const zset_value *z, data_digest *d);

size_t zset_count(const zset_value *z);
/* True for "ziplist", false for "skiplist". */
bool zset_is_compact(const zset_value *z);
const char *zset_encoding(const zset_value *z);
/* Estimated from `samples` members; 0 means all. */
size_t zset_memory(const zset_value *z, size_t samples);

bool zset_score(const zset_value *z, slice member, double *score);
bool zset_rank(const zset_value *z, slice member, size_t *rank);
/* Adds the member or changes its score. Returns false if it was there already. */
bool zset_put(zset_value **z, slice member, double score);

/* zset_put with ZADD's conditions, in one lookup. With ZSET_INCREMENT, `*score` is added, and becomes the sum. */
enum { ZSET_IF_ABSENT = 1, ZSET_IF_PRESENT = 2, ZSET_IF_GREATER = 4, ZSET_IF_LESS = 8, ZSET_INCREMENT = 16 };
typedef enum { ZSET_ADDED, ZSET_CHANGED, ZSET_SAME, ZSET_DECLINED, ZSET_NOT_A_NUMBER } zset_outcome;
zset_outcome zset_update(zset_value **z, slice member, double *score, unsigned conditions);

/* For loading: adds a member that is known to be absent, with no search if they come in order. False if the set would
 * not be compact. The appender starts as all zero, and between its uses the set may only grow. */
typedef struct {
    size_t offset, size;
} zset_appender;
bool zset_try_append(zset_value **z, zset_appender *a, slice member, double score);
bool zset_remove(zset_value **z, slice member);
/* Removes `count` members from rank `first` on. They must exist. */
void zset_remove_ranks(zset_value **z, size_t first, size_t count);

/* Builds a sorted set from members in any order, more quickly than zset_put would. */
typedef struct zset_draft zset_draft;
typedef double zset_combiner(double old, double added);

/* `combine` gives the score of a member that is added again. It is NULL if none will be. */
zset_draft *zset_draft_new(zset_combiner *combine);
void zset_draft_add(zset_draft *draft, slice member, double score);
/* Uses the draft up. */
zset_value *zset_draft_finish(zset_draft *draft);

/* How many members have a score below `score`, or with `or_equal` not above it. So the scores in [min, max) have the
 * ranks from zset_count_below(z, min, false) up to, and without, zset_count_below(z, max, false). */
size_t zset_count_below(const zset_value *z, double score, bool or_equal);
/* The same by member, for a set whose scores are all equal. */
size_t zset_count_before(const zset_value *z, slice member, bool or_equal);

enum { ZSET_WINDOW = 32 };

typedef struct {
    const char *at; /* these four when packed */
    size_t left, window_left;
    uint32_t window[ZSET_WINDOW];
    ranktree_cursor cursor;
    bool packed, backward;
    element_scratch scratch;
} zset_iterator;

/* Starts at `rank`, and goes up or backward. A rank past the end gives nothing. */
zset_iterator zset_iterate(const zset_value *z, size_t rank, bool backward);
bool zset_next(zset_iterator *it, slice *member, double *score);

/* As table_scan. A compact set gives everything at once. */
uint64_t zset_scan(const zset_value *z, uint64_t cursor, element_visitor *visit, void *context);
