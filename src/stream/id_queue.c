#include "stream/id_queue.h"

#include "base/mem.h"
#include "base/panic.h"

static bool precedes(const id_queue_item *a, const id_queue_item *b) {
    return a->time != b->time ? a->time < b->time : stream_id_less(a->id, b->id);
}

static void rise_from(id_queue *q, size_t at, const id_queue_item *item) {
    for (; at > 0 && precedes(item, &q->items[(at - 1) / 2]); at = (at - 1) / 2) q->items[at] = q->items[(at - 1) / 2];
    q->items[at] = *item;
}

void id_queue_push(id_queue *q, id_queue_item item) {
    if (q->count == q->capacity) {
        q->capacity = q->capacity ? 4 * q->capacity : 16;
        q->items = mem_realloc_array(q->items, q->capacity, sizeof *q->items);
    }
    rise_from(q, q->count++, &item);
}

id_queue_item id_queue_pop(id_queue *q) {
    require(q->count > 0);
    id_queue_item least = q->items[0], last = q->items[--q->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < q->count; at = child) {
        if (child + 1 < q->count && precedes(&q->items[child + 1], &q->items[child])) child++;
        q->items[at] = q->items[child];
    }
    rise_from(q, at, &last);
    return least;
}

void id_queue_free(id_queue *q) {
    mem_free(q->items);
    *q = (id_queue){0};
}
