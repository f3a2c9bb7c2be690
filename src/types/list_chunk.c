#include "types/list_chunk.h"

#include "base/mem.h"
#include "base/panic.h"
#include "config/settings.h"

enum { DEFAULT_BYTES = 8192, SMALLEST_LIMIT = 4096, LARGEST_STEP = 4, SMALL_BYTES = 512, SLIDE_RATIO = 32 };
enum { PAGE = 4096, WIDE_BYTES = 32 << 10, WASTEFUL_SHARE = 64 };

/* A negative setting chooses 4 to 64 kB; a positive one counts elements. */
static size_t byte_limit(void) {
    int64_t setting = settings.list_max_ziplist_size;
    size_t bytes = setting >= 0 ? DEFAULT_BYTES : (size_t)SMALLEST_LIMIT << min_i64(-setting - 1, LARGEST_STEP);
    return bytes - sizeof(list_chunk);
}

size_t list_chunk_most_shared_bytes = SIZE_MAX;

bool list_chunk_may_hold(size_t count, size_t bytes) {
    if (count <= 1) return true;
    return bytes <= min_size(byte_limit(), list_chunk_most_shared_bytes) &&
           (settings.list_max_ziplist_size < 0 || count <= (uint64_t)settings.list_max_ziplist_size);
}

static list_chunk *emptied(list_chunk *c, size_t size, list_end end) {
    c->count = 0;
    c->capacity = (uint32_t)(size - sizeof *c);
    c->start = c->end = end == LIST_HEAD ? c->capacity : 0;
    return c;
}

static list_chunk *allocate(size_t room, list_end end) {
    size_t size = sizeof(list_chunk) + room;
    if (room <= byte_limit()) size = pack_capacity_for(size);
    require(size <= UINT32_MAX);
    return emptied(mem_alloc(size), size, end);
}

/* At jemalloc's random offset, it would touch one page more. */
list_chunk *list_chunk_new_wide(const pack_item *item, list_end end) {
    bool suits = settings.list_max_ziplist_size < 0 && byte_limit() < WIDE_BYTES / 2 &&
                 item->width > byte_limit() / WASTEFUL_SHARE && item->width <= byte_limit();
    return suits ? emptied(mem_alloc_aligned(PAGE, WIDE_BYTES), WIDE_BYTES, end) : NULL;
}

const char *list_chunk_seek(const list_chunk *c, size_t index) {
    const char *at = index <= c->count / 2 ? list_chunk_start(c) : list_chunk_end(c);
    if (index <= c->count / 2) {
        while (index--) at = list_entry_after(at);
    } else {
        for (; index < c->count; index++) at = list_entry_before(at);
    }
    return at;
}

list_chunk *list_chunk_new(size_t room, list_end end) { return allocate(min_size(room, byte_limit()), end); }

/* Makes `count` entries the content of `c`, leaving its spare room at `end`. They may lie in `c`. */
static list_chunk *fill(list_chunk *c, list_end end, const char *entries, size_t size, size_t count) {
    c->count = (uint32_t)count;
    c->start = end == LIST_HEAD ? c->capacity - (uint32_t)size : 0;
    c->end = c->start + (uint32_t)size;
    memmove(c->bytes + c->start, entries, size);
    return c;
}

list_chunk *list_chunk_copy_from(const list_chunk *c, size_t index) {
    const char *first = list_chunk_seek(c, index);
    size_t size = (size_t)(list_chunk_end(c) - first);
    return fill(allocate(size, LIST_TAIL), LIST_TAIL, first, size, c->count - index);
}

static void reallocate(list_chunk **c, size_t room, list_end end) {
    list_chunk *old = *c;
    *c = fill(allocate(room, end), end, list_chunk_start(old), list_chunk_used(old), old->count);
    mem_free(old);
}

static size_t room_at(const list_chunk *c, list_end end) { return end == LIST_HEAD ? c->start : c->capacity - c->end; }

/* The room that a move should win, or a queue in a nearly full chunk would move it for every element. */
static size_t worthwhile_room(const list_chunk *c, size_t size) {
    return size + (list_chunk_used(c) > SMALL_BYTES ? list_chunk_used(c) / SLIDE_RATIO : 0);
}

static void make_room(list_chunk **c, list_end end, size_t size) {
    if (room_at(*c, end) >= size) return;
    size_t used = list_chunk_used(*c);
    size_t wanted = max_size(used + size, min_size(used + worthwhile_room(*c, size), byte_limit()));
    if (wanted <= (*c)->capacity) {
        fill(*c, end, list_chunk_start(*c), used, (*c)->count);
    } else {
        reallocate(c, wanted, end);
    }
}

static void shrink_if_sparse(list_chunk **c) {
    if ((*c)->capacity > SMALL_BYTES && list_chunk_used(*c) < (*c)->capacity / 4)
        reallocate(c, 2 * list_chunk_used(*c), LIST_TAIL);
}

bool list_chunk_push(list_chunk **chunk, list_end end, const pack_item *item) {
    list_chunk *c = *chunk;
    bool cramped = room_at(c, end) < list_entry_width(item);
    if (unlikely(cramped || settings.list_max_ziplist_size >= 0 || list_chunk_most_shared_bytes != SIZE_MAX)) {
        size_t growth = cramped ? worthwhile_room(c, list_entry_width(item)) : list_entry_width(item);
        if (!list_chunk_may_hold(c->count + 1U, list_chunk_used(c) + growth)) return false;
        make_room(chunk, end, list_entry_width(item));
        c = *chunk;
    }
    c->count++;
    if (end == LIST_HEAD) {
        c->start -= (uint32_t)list_entry_width(item);
        list_entry_write(c->bytes + c->start, item);
    } else {
        c->end += (uint32_t)list_entry_width(item);
        list_entry_write(c->bytes + c->end - list_entry_width(item), item);
    }
    return true;
}

bool list_chunk_put(list_chunk **chunk, size_t index, bool replace, const pack_item *item) {
    list_chunk *c = *chunk;
    const char *place = list_chunk_seek(c, index);
    size_t offset = (size_t)(place - list_chunk_start(c)),
           removed = replace ? (size_t)(list_entry_after(place) - place) : 0;
    size_t rest = list_chunk_used(c) - offset - removed;
    if (!list_chunk_may_hold(c->count + !replace, offset + list_entry_width(item) + rest)) return false;
    if (list_entry_width(item) > removed) make_room(chunk, LIST_TAIL, list_entry_width(item) - removed);
    c = *chunk;
    char *at = c->bytes + c->start + offset;
    if (list_entry_width(item) != removed) memmove(at + list_entry_width(item), at + removed, rest);
    c->end = (uint32_t)(list_entry_write(at, item) + rest - c->bytes);
    c->count += !replace;
    shrink_if_sparse(chunk);
    return true;
}

void list_chunk_append(list_chunk **c, const list_chunk *next) {
    make_room(c, LIST_TAIL, list_chunk_used(next));
    memcpy((*c)->bytes + (*c)->end, list_chunk_start(next), list_chunk_used(next));
    (*c)->end += (uint32_t)list_chunk_used(next);
    (*c)->count += next->count;
}

bool list_chunk_find(const list_chunk *c, const pack_item *item, size_t *index) {
    size_t passed = 0;
    for (const char *at = list_chunk_start(c); passed < c->count && !pack_matches(at, item); at = list_entry_after(at))
        passed++;
    *index = passed;
    return passed < c->count;
}

void list_chunk_drop(list_chunk **chunk, list_end end, size_t count) {
    list_chunk *c = *chunk;
    if (end == LIST_HEAD) {
        c->start = (uint32_t)(list_chunk_seek(c, count) - c->bytes);
    } else {
        c->end = (uint32_t)(list_chunk_seek(c, c->count - count) - c->bytes);
    }
    c->count -= (uint32_t)count;
    shrink_if_sparse(chunk);
}

/* Where the last `limit` matches begin, or the end if there is none. */
static const char *last_matches(const list_chunk *c, const pack_item *item, size_t limit) {
    const char *earliest = list_chunk_end(c);
    for (const char *at = earliest; limit && at > list_chunk_start(c);) {
        at = list_entry_before(at);
        if (!pack_matches(at, item)) continue;
        earliest = at;
        limit--;
    }
    return earliest;
}

size_t list_chunk_remove_equal(list_chunk **chunk, const pack_item *item, list_end from, size_t limit) {
    list_chunk *c = *chunk;
    const char *at = from == LIST_HEAD ? list_chunk_start(c) : last_matches(c, item, limit);
    size_t removed = 0, gap = 0;
    while (at < list_chunk_end(c)) {
        const char *kept = at;
        if (removed == limit) at = list_chunk_end(c);
        while (at < list_chunk_end(c) && !pack_matches(at, item)) at = list_entry_after(at);
        if (gap) memmove(c->bytes + (kept - c->bytes) - gap, kept, (size_t)(at - kept));
        if (at == list_chunk_end(c)) break;
        at += list_entry_width(item);
        gap += list_entry_width(item);
        removed++;
    }
    if (!removed) return 0;
    c->end -= (uint32_t)gap;
    c->count -= (uint32_t)removed;
    shrink_if_sparse(chunk);
    return removed;
}
