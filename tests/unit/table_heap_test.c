/* The hash table and the heap, against arrays. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "ds/heap.h"
#include "ds/table.h"

enum { ITEMS = 40000 };

typedef struct {
    uint32_t key;
    bool present;
    unsigned visits;
    int64_t due;
    heap_node node;
} item;

static item items[ITEMS];

static slice key_of(const void *it) { return (slice){(const char *)&((const item *)it)->key, sizeof(uint32_t)}; }

static int start(void **state) {
    (void)state;
    random_seed(7);
    for (uint32_t i = 0; i < ITEMS; i++) items[i] = (item){.key = i};
    return 0;
}

static void set_presence(table *t, item *it, bool present) {
    assert_ptr_equal(it->present ? it : NULL, table_find(t, key_of(it)));
    if (present && !it->present) table_add(t, it);
    if (!present) assert_ptr_equal(it->present ? it : NULL, table_remove(t, key_of(it)));
    it->present = present;
}

static void assert_table_matches(const table *t) {
    size_t count = 0;
    table_iterator at = {0};
    for (item *it; (it = table_next(t, &at));) it->visits++;
    for (item *it = items; it < items + ITEMS; it++) {
        assert_int_equal(it->present, it->visits);
        count += it->visits;
        it->visits = 0;
    }
    assert_int_equal(count, table_count(t));
    assert_true(count ? ((item *)table_random(t))->present : !table_random(t));
}

static void a_table_grows_and_shrinks(void **state) {
    (void)state;
    size_t memory = mem_used();
    table t = TABLE_OF(key_of);
    const unsigned percent_present[] = {1, 90, 50, 2, 70, 0};
    for (size_t phase = 0; phase < countof(percent_present); phase++) {
        for (int i = 0; i < 3 * ITEMS; i++) {
            set_presence(&t, &items[random_below(ITEMS)], random_below(100) < percent_present[phase]);
        }
        assert_table_matches(&t);
    }
    for (size_t i = 0; i < ITEMS; i++) set_presence(&t, &items[i], false);
    assert_table_matches(&t);
    assert_int_equal(memory, mem_used());
}

static void count_visit(void *context, void *it) {
    (void)context;
    ((item *)it)->visits++;
}

static void a_scan_meets_lasting_items_once_whatever_else_happens(void **state) {
    (void)state;
    enum { LASTING = 500 };
    table t = TABLE_OF(key_of);
    for (size_t i = 0; i < LASTING; i++) set_presence(&t, &items[i], true);
    uint64_t cursor = 0;
    size_t changes = 0;
    do {
        cursor = table_scan(&t, cursor, count_visit, NULL);
        for (int i = 0; i < 900; i++, changes++) {
            set_presence(&t, &items[LASTING + changes % (ITEMS - LASTING)], changes / (ITEMS - LASTING) % 2 == 0);
        }
    } while (cursor);
    assert_true(changes > (size_t)2 * ITEMS);
    for (size_t i = 0; i < LASTING; i++) assert_int_equal(1, items[i].visits);
    table_clear(&t, NULL);
}

static void a_heap_gives_the_earliest(void **state) {
    (void)state;
    heap h = {0};
    for (int i = 0; i < 3 * ITEMS; i++) {
        item *it = &items[random_below(ITEMS)];
        it->present = random_below(4) > 0;
        it->due = (int64_t)random_below(10000) - 5000;
        if (it->present) heap_set(&h, &it->node, it->due);
        if (!it->present) heap_remove(&h, &it->node);
    }
    for (int64_t last = INT64_MIN; h.count;) {
        item *first = container_of(heap_at(&h, 0)->node, item, node);
        assert_true(first->present && first->due == heap_next_due(&h) && first->due >= last);
        last = first->due;
        first->present = false;
        heap_remove(&h, &first->node);
    }
    for (size_t i = 0; i < ITEMS; i++) assert_false(items[i].present || heap_holds(&items[i].node));
    while (!heap_drain_some(&h)) continue;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(a_table_grows_and_shrinks, start),
        cmocka_unit_test_setup(a_scan_meets_lasting_items_once_whatever_else_happens, start),
        cmocka_unit_test_setup(a_heap_gives_the_earliest, start)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
