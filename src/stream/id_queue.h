/* A priority queue, by time and then by ID. All zero is empty. */
#pragma once

#include "stream/tree.h"

typedef struct {
    int64_t time;
    stream_id id;
    tree_page *part; /* this and `index` are the caller's */
    uint32_t index;
} id_queue_item;

typedef struct {
    id_queue_item *items; /* the first is the least */
    size_t count, capacity;
} id_queue;

void id_queue_push(id_queue *q, id_queue_item item);
/* It must not be empty. */
id_queue_item id_queue_pop(id_queue *q);
/* Leaves it empty and usable. */
void id_queue_free(id_queue *q);
