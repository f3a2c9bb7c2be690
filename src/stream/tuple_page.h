/* A page of a tuple_set. A row is its columns, each less the page's base and highest byte first, so that rows compare
 * as byte strings. Functions that return a page have used up the ones that they were given. */
#pragma once

#include "base/bytes.h"
#include "stream/tuple_set.h"

enum { TUPLE_PAGE_ROWS = 128 };

typedef struct {
    uint64_t base[TUPLE_COLUMNS];
    uint8_t width[TUPLE_COLUMNS];
    uint16_t size, count, stride; /* `size` is that of the allocation */
    uint8_t rows[];
} tuple_page;

/* The greatest number of each width in bytes. */
extern const uint64_t tuple_width_masks[9];

/* A column is read from the 8 bytes that end where it ends, which always lie inside the page. */
ALWAYS_INLINE tuple tuple_page_at(const tuple_page *page, uint32_t index) {
    const uint8_t *end = page->rows + (size_t)index * page->stride;
    tuple t;
#pragma GCC unroll 4
    for (unsigned i = 0; i < TUPLE_COLUMNS; i++) {
        end += page->width[i];
        t.at[i] = page->base[i] + (load_be64(end - 8) & tuple_width_masks[page->width[i]]);
    }
    return t;
}

/* Of `count` (at least 1) sorted tuples. */
tuple_page *tuple_page_new(const tuple *tuples, uint32_t count);
/* How many rows are below `t`. */
uint32_t tuple_page_search(const tuple_page *page, const tuple *t);

/* The page must have fewer than TUPLE_PAGE_ROWS. */
tuple_page *tuple_page_insert(tuple_page *page, const tuple *t, uint32_t *index);
static inline void tuple_page_erase(tuple_page *page, uint32_t index) {
    uint8_t *row = page->rows + (size_t)index * page->stride;
    memmove(row, row + page->stride, (size_t)(--page->count - index) * page->stride);
}

/* Returns the first `kept` rows. */
tuple_page *tuple_page_split(tuple_page *page, uint32_t kept, tuple_page **rest);
tuple_page *tuple_page_join(tuple_page *left, tuple_page *right);
/* Gives back spare room. */
tuple_page *tuple_page_shrink(tuple_page *page);
