/* Items ordered by an ID, lowest first. Each item embeds an id_heap_node. All zero is an empty heap. Changes are
 * O(log n). */
#pragma once

#include "stream/id.h"

typedef struct {
    stream_id key;
    uint32_t place; /* from 1; 0 while in no heap */
} id_heap_node;

typedef struct {
    id_heap_node **nodes; /* the first is the lowest */
    uint32_t count, capacity;
} id_heap;

/* Adds the node, or changes its key. */
void id_heap_set(id_heap *h, id_heap_node *node, stream_id key);
/* The node must be in the heap. It keeps its key. */
void id_heap_remove(id_heap *h, id_heap_node *node);
/* Does not touch the nodes. */
void id_heap_free(id_heap *h);
