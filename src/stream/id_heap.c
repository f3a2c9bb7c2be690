#include "stream/id_heap.h"

#include "base/mem.h"
#include "base/panic.h"

static void put(id_heap *h, uint32_t index, id_heap_node *node) {
    h->nodes[index] = node;
    node->place = index + 1;
}

/* Fills the hole at `index` with `node`, moving the hole up or down until the order holds. */
static void sift(id_heap *h, uint32_t index, id_heap_node *node) {
    for (; index > 0 && stream_id_less(node->key, h->nodes[(index - 1) / 2]->key); index = (index - 1) / 2)
        put(h, index, h->nodes[(index - 1) / 2]);
    for (uint32_t child; (child = 2 * index + 1) < h->count; index = child) {
        if (child + 1 < h->count && stream_id_less(h->nodes[child + 1]->key, h->nodes[child]->key)) child++;
        if (!stream_id_less(h->nodes[child]->key, node->key)) break;
        put(h, index, h->nodes[child]);
    }
    put(h, index, node);
}

void id_heap_set(id_heap *h, id_heap_node *node, stream_id key) {
    node->key = key;
    if (!node->place && h->count == h->capacity) {
        h->capacity = 2 * h->capacity + 1;
        h->nodes = (id_heap_node **)mem_realloc_settled((void *)h->nodes, h->capacity, sizeof(id_heap_node *));
    }
    sift(h, node->place ? node->place - 1 : h->count++, node);
}

void id_heap_remove(id_heap *h, id_heap_node *node) {
    require(node->place && h->nodes[node->place - 1] == node);
    id_heap_node *last = h->nodes[--h->count];
    if (last != node) sift(h, node->place - 1, last);
    node->place = 0;
}

void id_heap_free(id_heap *h) {
    mem_free((void *)h->nodes);
    *h = (id_heap){0};
}
