/* Items ordered by a due time, earliest first. Each item embeds a heap_node. All zero is an empty heap.
 * Changes are O(log n). Storage is paged, so growth never copies it. */
#pragma once

#include "base/compiler.h"

typedef struct {
    uint32_t place; /* 0 while in no heap */
} heap_node;

typedef struct {
    int64_t due;
    heap_node *node;
} heap_entry;

enum { HEAP_PAGE_ENTRIES = 256 };

typedef struct {
    heap_entry **pages;
    uint32_t count, page_count, page_capacity;
    uint32_t first_page_entries; /* the first page grows to its full size, so that a small heap is small */
} heap;

/* Index 0 is the earliest; the others are in no useful order. */
static inline heap_entry *heap_at(const heap *h, size_t index) {
    return &h->pages[index / HEAP_PAGE_ENTRIES][index % HEAP_PAGE_ENTRIES];
}

static inline bool heap_holds(const heap_node *node) { return node->place != 0; }
static inline int64_t heap_due_of(const heap *h, const heap_node *node) { return heap_at(h, node->place - 1)->due; }
/* INT64_MAX when empty. */
static inline int64_t heap_next_due(const heap *h) { return h->count ? heap_at(h, 0)->due : INT64_MAX; }

/* Adds the node, or changes its time. */
void heap_set(heap *h, heap_node *node, int64_t due);
/* Does nothing to a node that is in no heap. */
void heap_remove(heap *h, heap_node *node);
/* Call after a node in the heap was copied to a new address. */
static inline void heap_node_moved(heap *h, heap_node *node) { heap_at(h, node->place - 1)->node = node; }

/* Frees a few pages without touching the nodes. Returns true once the heap is empty and usable again. */
bool heap_drain_some(heap *h);
/* Moves a few pages with mem_relocate. Returns the next cursor; 0 starts and ends a pass. */
uint64_t heap_relocate(heap *h, uint64_t cursor);
size_t heap_memory(const heap *h);
