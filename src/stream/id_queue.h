/* A priority queue, by time and then by ID. All zero is empty. */
#pragma once

#include "stream/tree.h"

typedef struct {
    int64_t time;
    stream_id id;
    tree_page *part; /* this and `index` are the caller's */
    uint32_t index;
} queue_item;

typedef struct {
    queue_item *items; /* the first is the least */
    size_t count, capacity;
} id_queue;

void queue_push(id_queue *q, queue_item item);
/* It must not be empty. */
queue_item queue_pop(id_queue *q);
/* Leaves it empty and usable. */
void queue_free(id_queue *q);
