#include "ds/heap.h"

#include "base/mem.h"
#include "base/panic.h"

enum { CHILDREN = 4, DRAIN_PAGES = 32 };

static void put(heap *h, size_t index, heap_entry entry) {
    *heap_at(h, index) = entry;
    entry.node->place = (uint32_t)index + 1;
}

/* Stores `entry` at `index`, or as far up or down from there as the order demands. */
static void settle(heap *h, size_t index, heap_entry entry) {
    while (index > 0 && heap_at(h, (index - 1) / CHILDREN)->due > entry.due) {
        put(h, index, *heap_at(h, (index - 1) / CHILDREN));
        index = (index - 1) / CHILDREN;
    }
    for (size_t first = index * CHILDREN + 1; first < h->count; first = index * CHILDREN + 1) {
        size_t earliest = first, end = min_size(first + CHILDREN, h->count);
        for (size_t child = first + 1; child < end; child++) {
            if (heap_at(h, child)->due < heap_at(h, earliest)->due) earliest = child;
        }
        if (heap_at(h, earliest)->due >= entry.due) break;
        put(h, index, *heap_at(h, earliest));
        index = earliest;
    }
    put(h, index, entry);
}

static size_t entries_held(const heap *h) {
    return h->page_count ? (size_t)(h->page_count - 1) * HEAP_PAGE_ENTRIES + h->first_page_entries : 0;
}

static void add_room(heap *h) {
    if (h->page_count == 1 && h->first_page_entries < HEAP_PAGE_ENTRIES) {
        h->first_page_entries *= 2;
        h->pages[0] = mem_realloc_array(h->pages[0], h->first_page_entries, sizeof(heap_entry));
        return;
    }
    if (h->page_count == h->page_capacity) {
        h->page_capacity = 2 * h->page_capacity + 1;
        h->pages = mem_realloc_array(h->pages, h->page_capacity, sizeof(heap_entry *));
    }
    if (h->page_count == 0) h->first_page_entries = CHILDREN;
    size_t entries = h->page_count ? HEAP_PAGE_ENTRIES : h->first_page_entries;
    h->pages[h->page_count++] = mem_alloc(entries * sizeof(heap_entry));
}

void heap_set(heap *h, heap_node *node, int64_t due) {
    if (!heap_holds(node)) {
        require(h->count < UINT32_MAX);
        if (h->count == entries_held(h)) add_room(h);
        node->place = ++h->count;
    }
    settle(h, node->place - 1, (heap_entry){due, node});
}

void heap_remove(heap *h, heap_node *node) {
    if (!heap_holds(node)) return;
    heap_entry last = *heap_at(h, --h->count);
    if (last.node != node) settle(h, node->place - 1, last);
    node->place = 0;
    if (h->page_count > h->count / HEAP_PAGE_ENTRIES + 2) mem_free(h->pages[--h->page_count]);
}

bool heap_drain_some(heap *h) {
    for (int i = 0; i < DRAIN_PAGES && h->page_count; i++) mem_free(h->pages[--h->page_count]);
    if (h->page_count) return false;
    mem_free(h->pages);
    *h = (heap){0};
    return true;
}

uint64_t heap_relocate(heap *h, uint64_t cursor) {
    if (cursor == 0) h->pages = mem_relocate(h->pages);
    for (int i = 0; i < DRAIN_PAGES && cursor < h->page_count; i++, cursor++)
        h->pages[cursor] = mem_relocate(h->pages[cursor]);
    return cursor < h->page_count ? cursor : 0;
}

size_t heap_memory(const heap *h) {
    return entries_held(h) * sizeof(heap_entry) + h->page_capacity * sizeof(heap_entry *);
}
