/* The heaviest of any number of names, in bounded memory: the Space-Saving algorithm. A newcomer takes the place of the
 * lightest name and inherits its weight as doubt, so one that has over a RANKING_PLACES-th of all weight is never
 * missing. */
#pragma once

#include "ds/heap.h"
#include "ds/table.h"

/* A longer name is cut to that. */
enum { RANKING_PLACES = 2048, RANKING_NAME_BYTES = 1024 };

typedef struct {
    table by_name;
    heap by_weight;
} ranking;

typedef struct {
    slice name;     /* valid until the ranking changes */
    int64_t weight; /* what it has surely had */
} ranked;

ranking ranking_empty(void);
void ranking_add(ranking *r, slice name, int64_t weight);
/* Every name that it holds, the heaviest first. Free the result with mem_free. */
ranked *ranking_list(const ranking *r, size_t *count);
void ranking_clear(ranking *r);
