#include "types/list.h"

#include "base/mem.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "types/list_cold.h"

#define SEVERAL_CHUNKS UINT32_MAX

enum { FREE_AT_ONCE = 32, RELOCATE_AT_ONCE = 8, ROOM_PER_CHUNK = 256, LONG_ROW = 64 };

/* A list is one chunk, or a row of at least two that are not empty. The row has spare slots at both ends. The
 * first and the last chunk are never cold. */
typedef struct {
    uint32_t mark; /* SEVERAL_CHUNKS, where a chunk has its count */
    size_t count;  /* of elements */
    size_t first, used, capacity;
    list_chunk *slots[];
} chunk_row;

typedef struct {
    size_t chunk, index;
} position;

static bool is_row(const list_value *l) { return *(const uint32_t *)l == SEVERAL_CHUNKS; }
static const chunk_row *row_of(const list_value *l) { return (const chunk_row *)l; }
static list_chunk **chunks_of(chunk_row *row) { return row->slots + row->first; }

static const list_chunk *chunk_at(const list_value *l, size_t index) {
    return is_row(l) ? row_of(l)->slots[row_of(l)->first + index] : (const list_chunk *)l;
}

static const list_chunk *view_at(const list_value *l, size_t index) { return list_chunk_view(chunk_at(l, index)); }

size_t list_count(const list_value *l) { return is_row(l) ? row_of(l)->count : chunk_at(l, 0)->count; }
size_t list_chunk_count(const list_value *l) { return is_row(l) ? row_of(l)->used : 1; }

/* Rows */

/* A row with these chunks in its middle. The caller sets its count. */
static chunk_row *row_new(list_chunk *const *chunks, size_t used) {
    size_t spare = used / 2 + 1, capacity = used + 2 * spare;
    chunk_row *row = mem_alloc(sizeof *row + capacity * sizeof(list_chunk *));
    *row = (chunk_row){SEVERAL_CHUNKS, 0, spare, used, capacity};
    memcpy((void *)chunks_of(row), (const void *)chunks, used * sizeof(list_chunk *));
    return row;
}

static chunk_row *row_recentre(chunk_row *old) {
    chunk_row *row = row_new(chunks_of(old), old->used);
    row->count = old->count;
    mem_free(old);
    return row;
}

static chunk_row *row_insert(chunk_row *row, size_t index, list_chunk *chunk) {
    if (index == 0 ? row->first == 0 : row->first + row->used == row->capacity) row = row_recentre(row);
    if (index == 0) {
        row->first--;
    } else {
        list_chunk **at = chunks_of(row) + index;
        memmove((void *)(at + 1), (void *)at, (row->used - index) * sizeof(list_chunk *));
    }
    chunks_of(row)[index] = chunk;
    row->used++;
    return row;
}

static size_t warm_depth(void) { return (size_t)settings.list_compress_depth; }

/* Compresses a chunk, which need not exist, if it is far enough from both ends. */
static void row_cool(chunk_row *row, size_t index) {
    if (warm_depth() && index >= warm_depth() && index < row->used && row->used - index > warm_depth())
        list_chunk_freeze(chunks_of(row) + index);
}

/* After chunks have come or gone. */
static void row_review_ends(chunk_row *row) {
    for (size_t i = 0; i < min_size(max_size(warm_depth(), 1), row->used); i++) {
        list_chunk_thaw(chunks_of(row) + i);
        list_chunk_thaw(chunks_of(row) + row->used - 1 - i);
    }
    row_cool(row, warm_depth());
    row_cool(row, row->used - 1 - warm_depth());
}

/* Appends the entries of `next` to `*c` and frees it, if they fit. */
static bool join(list_chunk **c, list_chunk *next) {
    if (!list_chunk_may_hold((size_t)(*c)->count + next->count,
                             list_chunk_plain_size(*c) + list_chunk_plain_size(next)))
        return false;
    bool was_cold = list_chunk_is_cold(*c) || list_chunk_is_cold(next);
    list_chunk_thaw(c);
    list_chunk_append(c, list_chunk_view(next));
    mem_free(next);
    if (was_cold) list_chunk_freeze(c);
    return true;
}

/* Drops the empty chunks from `from` up to `to`, and joins neighbours there that fit in one. */
static void row_tidy(chunk_row *row, size_t from, size_t to) {
    list_chunk **chunks = chunks_of(row);
    size_t kept = from;
    to = min_size(to, row->used);
    for (size_t i = from; i < to; i++) {
        if (chunks[i]->count == 0) {
            mem_free(chunks[i]);
        } else if (kept == 0 || !join(&chunks[kept - 1], chunks[i])) {
            chunks[kept++] = chunks[i];
        }
    }
    if (kept < to) memmove((void *)(chunks + kept), (void *)(chunks + to), (row->used - to) * sizeof(list_chunk *));
    row->used -= to - kept;
    row_review_ends(row);
}

static bool row_free_some(void *garbage) {
    chunk_row *row = garbage;
    for (size_t freed = 0; row->used && freed < FREE_AT_ONCE; freed++) mem_free(chunks_of(row)[--row->used]);
    if (row->used) return false;
    mem_free(row);
    return true;
}

/* Any list as a row, even of one chunk. End the change with settle. */
static chunk_row *as_row(list_value *l) {
    if (is_row(l)) return (chunk_row *)l;
    list_chunk *only = (list_chunk *)l;
    chunk_row *row = row_new(&only, 1);
    row->count = only->count;
    return row;
}

static list_value *settle(chunk_row *row) {
    if (row->used > 1) return (list_value *)(row->used < row->capacity / 8 ? row_recentre(row) : row);
    list_value *only = row->used ? (list_value *)chunks_of(row)[0] : list_new();
    mem_free(row);
    return only;
}

/* Whole lists */

list_value *list_new(void) { return (list_value *)list_chunk_new(1, LIST_TAIL); }

list_value *list_copy(const list_value *l) {
    chunk_row *row = as_row((list_value *)list_chunk_clone(chunk_at(l, 0)));
    for (size_t i = 1; i < list_chunk_count(l); i++) row = row_insert(row, i, list_chunk_clone(chunk_at(l, i)));
    row->count = list_count(l);
    return settle(row);
}

void list_release(list_value *l) {
    if (is_row(l)) {
        reclaim(l, row_free_some);
    } else {
        mem_free(l);
    }
}

const char *list_encoding(const list_value *l) {
    (void)l;
    return "quicklist";
}

size_t list_memory(const list_value *l, size_t samples) {
    (void)samples;
    size_t bytes = is_row(l) ? mem_size_of(l) : 0;
    for (size_t i = 0; i < list_chunk_count(l); i++) bytes += sizeof(list_chunk) + chunk_at(l, i)->capacity;
    return bytes;
}

size_t list_packed_bytes(const list_value *l) {
    size_t bytes = 0;
    for (size_t i = 0; i < list_chunk_count(l); i++) bytes += list_chunk_plain_size(chunk_at(l, i));
    return bytes;
}

list_value *list_relocate(list_value *l, uint64_t *cursor) {
    if (*cursor == 0) l = mem_relocate(l);
    size_t chunks = is_row(l) ? row_of(l)->used : 0;
    for (size_t done = 0; *cursor < chunks && done < RELOCATE_AT_ONCE; done++, ++*cursor)
        chunks_of((chunk_row *)l)[*cursor] = mem_relocate(chunks_of((chunk_row *)l)[*cursor]);
    if (*cursor >= chunks) *cursor = 0;
    return l;
}

/* The ends */

static list_chunk **end_chunk(chunk_row *row, list_end end) {
    return chunks_of(row) + (end == LIST_HEAD ? 0 : row->used - 1);
}

/* A longer list starts a roomier chunk, since it is likelier to fill it and the waste matters less. */
static chunk_row *row_start_chunk(chunk_row *row, size_t index, list_end end, const pack_item *item) {
    bool at_end = index == 0 || index == row->used;
    list_chunk *chunk = at_end && row->used >= LONG_ROW && !warm_depth() ? list_chunk_new_wide(item, end) : NULL;
    if (!chunk) chunk = list_chunk_new(row->used * ROOM_PER_CHUNK, end);
    list_chunk_push(&chunk, end, item);
    return row_insert(row, index, chunk);
}

void list_push(list_value **l, list_end end, slice element) {
    pack_item item = pack_item_of(element);
    if (!is_row(*l)) {
        list_chunk *only = (list_chunk *)*l;
        bool pushed = list_chunk_push(&only, end, &item);
        *l = (list_value *)only;
        if (likely(pushed)) return;
    }
    chunk_row *row = as_row(*l);
    if (unlikely(!list_chunk_push(end_chunk(row, end), end, &item))) {
        row = row_start_chunk(row, end == LIST_HEAD ? 0 : row->used, end, &item);
        row_cool(row, end == LIST_HEAD ? warm_depth() : row->used - 1 - warm_depth());
    }
    row->count++;
    *l = (list_value *)row;
}

void list_drop(list_value **l, list_end end, size_t count) {
    if (!is_row(*l)) {
        list_chunk *only = (list_chunk *)*l;
        list_chunk_drop(&only, end, count);
        *l = (list_value *)only;
        return;
    }
    chunk_row *row = (chunk_row *)*l;
    size_t whole = 0;
    row->count -= count;
    while (row->used && count >= (*end_chunk(row, end))->count) {
        count -= (*end_chunk(row, end))->count;
        row->first += end == LIST_HEAD;
        row->used--;
        whole++;
    }
    if (whole) {
        list_chunk **dropped = end == LIST_HEAD ? chunks_of(row) - whole : chunks_of(row) + row->used;
        reclaim(row_new(dropped, whole), row_free_some);
        row_review_ends(row);
    }
    if (count) list_chunk_drop(end_chunk(row, end), end, count);
    *l = settle(row);
}

/* The middle */

static position locate(const list_value *l, size_t index) {
    size_t chunk = 0, count = list_count(l);
    if (index <= count / 2) {
        while (index >= chunk_at(l, chunk)->count) index -= chunk_at(l, chunk++)->count;
        return (position){chunk, index};
    }
    chunk = list_chunk_count(l);
    while (count > index) count -= chunk_at(l, --chunk)->count;
    return (position){chunk, index - count};
}

slice list_get(const list_value *l, size_t index, element_scratch *scratch) {
    position at = locate(l, index);
    return pack_read(list_chunk_seek(view_at(l, at.chunk), at.index), scratch->digits);
}

/* Puts an element at `index`, which exists. A chunk that cannot take it is cut there. */
static void put(list_value **l, size_t index, bool replace, slice element) {
    pack_item item = pack_item_of(element);
    position at = locate(*l, index);
    chunk_row *row = as_row(*l);
    list_chunk **chunk = chunks_of(row) + at.chunk;
    list_chunk_thaw(chunk);
    if (!list_chunk_put(chunk, at.index, replace, &item)) {
        if (at.index == 0 && !replace) {
            row = row_start_chunk(row, at.chunk, LIST_TAIL, &item);
        } else {
            list_chunk *rest = list_chunk_copy_from(*chunk, at.index + replace);
            list_chunk_drop(chunk, LIST_TAIL, (*chunk)->count - at.index);
            row = row_start_chunk(row_insert(row, at.chunk + 1, rest), at.chunk + 1, LIST_TAIL, &item);
        }
        row_tidy(row, at.chunk, at.chunk + 4);
        row_cool(row, at.chunk + 1);
        row_cool(row, at.chunk + 2);
    }
    row_cool(row, at.chunk);
    row->count += !replace;
    *l = settle(row);
}

void list_replace(list_value **l, size_t index, slice element) { put(l, index, true, element); }

void list_insert(list_value **l, size_t index, slice element) {
    if (index == list_count(*l)) {
        list_push(l, LIST_TAIL, element);
    } else {
        put(l, index, false, element);
    }
}

bool list_find(const list_value *l, slice element, size_t *index) {
    pack_item item = pack_item_of(element);
    size_t passed = 0;
    for (size_t i = 0; i < list_chunk_count(l); i++) {
        if (list_chunk_find(view_at(l, i), &item, index)) {
            *index += passed;
            return true;
        }
        passed += chunk_at(l, i)->count;
    }
    return false;
}

size_t list_remove_equal(list_value **l, slice element, list_end from, size_t limit) {
    pack_item item = pack_item_of(element);
    chunk_row *row = as_row(*l);
    size_t removed = 0, visited = 0;
    for (; visited < row->used && removed < limit; visited++) {
        size_t chunk = from == LIST_HEAD ? visited : row->used - 1 - visited;
        list_chunk **place = chunks_of(row) + chunk;
        size_t index;
        if (list_chunk_is_cold(*place) && !list_chunk_find(list_chunk_view(*place), &item, &index)) continue;
        list_chunk_thaw(place);
        size_t here = list_chunk_remove_equal(place, &item, from, limit - removed);
        if (here) row_cool(row, chunk);
        removed += here;
    }
    size_t first = from == LIST_HEAD ? 0 : row->used - visited;
    if (removed) row_tidy(row, first, first + visited + 1);
    row->count -= removed;
    *l = settle(row);
    return removed;
}

/* Walking */

/* The view of a cold chunk may be replaced between two steps, so an iterator holds offsets into it. */
static void enter_chunk(list_iterator *it, size_t index) {
    const list_chunk *stored = chunk_at(it->list, index), *chunk = list_chunk_view(stored);
    it->index = index;
    it->cold = list_chunk_is_cold(stored);
    it->bytes = chunk->bytes;
    it->at = it->backward ? chunk->end : chunk->start;
    it->stop = it->backward ? chunk->start : chunk->end;
}

list_iterator list_iterate(const list_value *l, size_t index, bool backward) {
    list_iterator it = {.list = l, .index = backward ? 0 : list_chunk_count(l) - 1, .backward = backward};
    if (index >= list_count(l)) return it;
    position at = locate(l, index);
    enter_chunk(&it, at.chunk);
    it.at = (size_t)(list_chunk_seek(view_at(l, at.chunk), at.index + backward) - it.bytes);
    return it;
}

ALWAYS_INLINE bool step(list_iterator *it, slice *element) {
    const char *entry = it->bytes + it->at;
    if (it->backward) entry = list_entry_before(entry);
    it->at = (size_t)((it->backward ? entry : list_entry_after(entry)) - it->bytes);
    *element = pack_read(entry, it->scratch.digits);
    return true;
}

static NOINLINE bool step_slowly(list_iterator *it, slice *element) {
    if (it->at == it->stop) {
        size_t next = it->backward ? it->index - 1 : it->index + 1;
        if (next >= list_chunk_count(it->list)) return false;
        enter_chunk(it, next);
    }
    it->bytes = view_at(it->list, it->index)->bytes;
    return step(it, element);
}

bool list_next(list_iterator *it, slice *element) {
    return unlikely(it->at == it->stop || it->cold) ? step_slowly(it, element) : step(it, element);
}

void list_digest(const list_value *l, data_digest *d) {
    list_iterator it = list_iterate(l, 0, false);
    for (slice element; list_next(&it, &element);) digest_chain(d, element);
}
