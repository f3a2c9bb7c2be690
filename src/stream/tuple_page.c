#include "stream/tuple_page.h"

#include "base/mem.h"
#include "base/panic.h"

/* Rows are written and compared in whole words, so one stays free after the last. */
enum { SLACK = 8, ROW_ROOM = TUPLE_COLUMNS * 8 + SLACK };

const uint64_t tuple_width_masks[9] = {
    0, 0xff, 0xffff, 0xffffff, 0xffffffff, 0xffffffffff, 0xffffffffffff, 0xffffffffffffff, UINT64_MAX};

static size_t size_for(uint32_t count, size_t stride) { return offsetof(tuple_page, rows) + count * stride + SLACK; }

/* Puts the values in the middle of what the column's width can hold. */
static void centre(tuple_page *page, unsigned column, uint64_t least, uint64_t range) {
    uint64_t spare = (tuple_width_masks[page->width[column]] - range) / 2;
    page->base[column] = page->width[column] == 8 || least < spare ? 0 : least - spare;
}

typedef enum { FITS, BELOW, ABOVE } fit;

/* Writes `t` as a row, and scribbles on the SLACK after it. If a column is out of the page's range, the row is instead
 * the lowest or the highest that begins with the columns before. */
ALWAYS_INLINE fit encode(const tuple_page *page, const tuple *t, uint8_t *row) {
    uint8_t *out = row;
#pragma GCC unroll 4
    for (unsigned i = 0; i < TUPLE_COLUMNS; i++) {
        uint64_t value = t->at[i] - page->base[i];
        bool is_below = t->at[i] < page->base[i];
        if (unlikely(is_below || value > tuple_width_masks[page->width[i]])) {
            memset(out, is_below ? 0 : 0xff, (size_t)(row + page->stride - out) + SLACK);
            return is_below ? BELOW : ABOVE;
        }
        store_be64(out, value << (-8U * page->width[i] & 63));
        out += page->width[i];
    }
    return FITS;
}

tuple_page *tuple_page_new(const tuple *tuples, uint32_t count) {
    require(count > 0 && count <= TUPLE_PAGE_ROWS);
    tuple_page header = {.count = (uint16_t)count};
    for (unsigned i = 0; i < TUPLE_COLUMNS; i++) {
        uint64_t least = UINT64_MAX, most = 0;
        for (const tuple *t = tuples; t < tuples + count; t++) {
            least = t->at[i] < least ? t->at[i] : least;
            most = t->at[i] > most ? t->at[i] : most;
        }
        while (most - least > tuple_width_masks[header.width[i]]) header.width[i]++;
        centre(&header, i, least, most - least);
        header.stride += header.width[i];
    }
    header.size = (uint16_t)mem_good_size(size_for(count, header.stride));
    tuple_page *page = mem_zalloc(header.size);
    memcpy(page, &header, offsetof(tuple_page, rows));
    for (uint32_t i = 0; i < count; i++) encode(&header, &tuples[i], page->rows + (size_t)i * header.stride);
    return page;
}

/* The rows below `row`, or with `or_equal` up to it. Their first eight bytes nearly always decide. */
ALWAYS_INLINE uint32_t count_before(const tuple_page *page, const uint8_t *row, bool or_equal) {
    size_t stride = page->stride;
    uint64_t kept = stride < 8 ? ~tuple_width_masks[8 - stride] : UINT64_MAX, wanted = load_be64(row) & kept;
    uint32_t low = 0;
    for (uint32_t left = page->count; left;) {
        uint32_t half = left / 2;
        const uint8_t *middle = page->rows + (low + half) * stride;
        uint64_t head = load_be64(middle) & kept;
        bool is_before = head < wanted;
        if (unlikely(head == wanted)) is_before = (stride > 8 ? memcmp(middle + 8, row + 8, stride - 8) : 0) < or_equal;
        low += is_before ? left - half : 0;
        left = half;
    }
    return low;
}

uint32_t tuple_page_search(const tuple_page *page, const tuple *t) {
    uint8_t row[ROW_ROOM];
    fit f = encode(page, t, row);
    return count_before(page, row, f == ABOVE);
}

static uint32_t unpack(const tuple_page *page, tuple *out) {
    for (uint32_t i = 0; i < page->count; i++) out[i] = tuple_page_at(page, i);
    return page->count;
}

static NOINLINE tuple_page *repack_with(tuple_page *page, const tuple *t, uint32_t index) {
    tuple tuples[TUPLE_PAGE_ROWS];
    uint32_t count = unpack(page, tuples);
    mem_free(page);
    memmove(tuples + index + 1, tuples + index, (count - index) * sizeof *t);
    tuples[index] = *t;
    return tuple_page_new(tuples, count + 1);
}

static tuple_page *resize(tuple_page *page, size_t size) {
    size = mem_good_size(size);
    if (size != page->size) page = mem_realloc(page, size);
    page->size = (uint16_t)size;
    return page;
}

tuple_page *tuple_page_insert(tuple_page *page, const tuple *t, uint32_t *index) {
    for (unsigned i = 0; unlikely(!page->count) && i < TUPLE_COLUMNS; i++) centre(page, i, t->at[i], 0);
    uint8_t row[ROW_ROOM];
    fit f = encode(page, t, row);
    *index = count_before(page, row, f == ABOVE);
    if (unlikely(f != FITS)) return repack_with(page, t, *index);
    size_t stride = page->stride, needed = size_for(page->count + 1U, stride);
    if (unlikely(needed > page->size)) page = resize(page, needed + needed / 16);
    uint8_t *place = page->rows + *index * stride;
    if (*index < page->count) memmove(place + stride, place, (page->count - *index) * stride);
    copy_bytes(place, row, stride);
    page->count++;
    return page;
}

/* Rows are sorted by the first column that varies, so its two ends tell whether it now needs fewer bytes. */
static tuple_page *narrowed(tuple_page *page) {
    tuple first = tuple_page_at(page, 0), last = tuple_page_at(page, page->count - 1U);
    unsigned i = 0;
    while (i < TUPLE_COLUMNS && !page->width[i]) i++;
    if (i == TUPLE_COLUMNS || last.at[i] - first.at[i] > tuple_width_masks[page->width[i] - 1])
        return tuple_page_shrink(page);
    tuple tuples[TUPLE_PAGE_ROWS];
    uint32_t count = unpack(page, tuples);
    mem_free(page);
    return tuple_page_new(tuples, count);
}

tuple_page *tuple_page_split(tuple_page *page, uint32_t kept, tuple_page **rest) {
    tuple_page *right = mem_dup(page, page->size);
    right->count = (uint16_t)(page->count - kept);
    memcpy(right->rows, page->rows + (size_t)kept * page->stride, (size_t)right->count * page->stride);
    *rest = narrowed(right);
    page->count = (uint16_t)kept;
    return narrowed(page);
}

tuple_page *tuple_page_join(tuple_page *left, tuple_page *right) {
    tuple tuples[TUPLE_PAGE_ROWS];
    require(left->count + right->count <= TUPLE_PAGE_ROWS);
    uint32_t count = unpack(left, tuples);
    count += unpack(right, tuples + count);
    mem_free(left);
    mem_free(right);
    return tuple_page_new(tuples, count);
}

tuple_page *tuple_page_shrink(tuple_page *page) { return resize(page, size_for(page->count, page->stride)); }
