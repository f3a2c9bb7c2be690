#include "ds/ranking.h"

#include <stdlib.h>

#include "base/mem.h"

typedef struct {
    heap_node node;
    uint32_t name_len;
    int64_t doubt;
    char name[];
} place;

static slice name_of(const void *item) {
    const place *p = item;
    return (slice){p->name, p->name_len};
}

ranking ranking_empty(void) { return (ranking){.by_name = TABLE_OF(name_of)}; }

/* Returns its weight. */
static int64_t drop_lightest(ranking *r) {
    heap_entry lightest = *heap_at(&r->by_weight, 0);
    heap_remove(&r->by_weight, lightest.node);
    mem_free(table_remove(&r->by_name, name_of(container_of(lightest.node, place, node))));
    return lightest.due;
}

void ranking_add(ranking *r, slice name, int64_t weight) {
    name.len = min_size(name.len, RANKING_NAME_BYTES);
    place *p = table_find(&r->by_name, name);
    if (p) {
        heap_set(&r->by_weight, &p->node, heap_due_of(&r->by_weight, &p->node) + weight);
        return;
    }
    int64_t doubt = r->by_weight.count == RANKING_PLACES ? drop_lightest(r) : 0;
    p = mem_alloc(sizeof *p + name.len);
    *p = (place){.name_len = (uint32_t)name.len, .doubt = doubt};
    copy_bytes(p->name, name.ptr, name.len);
    table_add(&r->by_name, p);
    heap_set(&r->by_weight, &p->node, doubt + weight);
}

static int heavier_first(const void *a, const void *b) {
    int64_t left = ((const ranked *)a)->weight, right = ((const ranked *)b)->weight;
    return (left < right) - (left > right);
}

ranked *ranking_list(const ranking *r, size_t *count) {
    *count = r->by_weight.count;
    ranked *list = mem_realloc_array(NULL, *count + 1, sizeof *list);
    for (size_t i = 0; i < *count; i++) {
        const heap_entry *entry = heap_at(&r->by_weight, i);
        const place *p = container_of(entry->node, place, node);
        list[i] = (ranked){name_of(p), entry->due - p->doubt};
    }
    qsort(list, *count, sizeof *list, heavier_first);
    return list;
}

void ranking_clear(ranking *r) {
    while (!heap_drain_some(&r->by_weight)) continue;
    table_clear(&r->by_name, mem_free);
}
