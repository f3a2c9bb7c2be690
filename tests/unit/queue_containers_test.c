#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "stream/number_map.h"
#include "stream/tuple_set.h"

enum { MOST = 12000 };

static tuple sorted[MOST];
static size_t count;

static int compare(const tuple *a, const tuple *b) {
    for (int i = 0; i < TUPLE_COLUMNS; i++) {
        if (a->at[i] != b->at[i]) return a->at[i] < b->at[i] ? -1 : 1;
    }
    return 0;
}

static size_t count_below(const tuple *t) {
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        *(compare(&sorted[middle], t) < 0 ? &low : &high) = middle + (compare(&sorted[middle], t) < 0);
    }
    return low;
}

/* Each column keeps to a range, but for a rare outlier. With `rising`, the first grows as IDs do. */
static tuple some_tuple(const uint64_t *ranges, bool rising) {
    static uint64_t clock;
    tuple t;
    for (int i = 0; i < TUPLE_COLUMNS; i++) {
        t.at[i] = random_below(ranges[i]) + (i == 0 && rising ? clock++ : 1000);
        if (!random_below(2000)) t.at[i] = random_below(2) ? UINT64_MAX - random_below(3) : random_below(3);
    }
    return t;
}

static void step(tuple_set *set, tuple t, bool adds) {
    size_t place = count_below(&t);
    tuple found;
    assert_int_equal(tuple_set_count_below(set, &t), place);
    assert_int_equal(tuple_set_find(set, &t, 0, &found), place < count);
    if (place < count) assert_int_equal(compare(&found, &sorted[place]), 0);
    bool is_there = place < count && !compare(&t, &sorted[place]);
    assert_int_equal(tuple_set_find(set, &t, TUPLE_COLUMNS, &found), is_there);
    if (adds && !is_there) {
        assert_int_equal(tuple_set_add(set, &t), place == 0);
        memmove(sorted + place + 1, sorted + place, (count++ - place) * sizeof t);
        sorted[place] = t;
    } else if (!adds && place < count) {
        assert_true(tuple_set_take(set, &t, 0, &found) && !compare(&found, &sorted[place]));
        memmove(sorted + place, sorted + place + 1, (--count - place) * sizeof t);
    }
    assert_int_equal(set->count, count);
}

static void a_set_agrees_with_a_sorted_array_as_it_fills_and_drains(void **state) {
    (void)state;
    const uint64_t shapes[][TUPLE_COLUMNS] = {
        {3, 300, 1, 1}, {UINT64_MAX / 2, 2, 70000, 3}, {40, UINT64_MAX / 2, UINT64_MAX / 2, 9}};
    size_t before = mem_used();
    for (size_t shape = 0; shape < countof(shapes); shape++) {
        tuple_set set = {0};
        while (count < MOST) step(&set, some_tuple(shapes[shape], shape == 0), random_below(8));
        assert_true(set.height >= 2);
        while (count) {
            bool adds = !random_below(8) && count < MOST;
            step(&set, adds ? some_tuple(shapes[shape], false) : sorted[shape ? random_below(count) : 0], adds);
        }
        assert_in_range(set.bytes, 0, 8192);
        while (count < MOST / 2) step(&set, some_tuple(shapes[shape], true), true);
        tuple_set_clear(&set);
        count = 0;
    }
    reclaim_finish();
    assert_in_range(mem_used(), 0, before + 1024);
}

static void a_number_map_agrees_with_an_array(void **state) {
    (void)state;
    enum { PAIRS = 20000 };
    static uint64_t values[PAIRS];
    size_t before = mem_used();
    number_map map = {0};
    for (int round = 0; round < 400000; round++) {
        uint64_t at = random_below(PAIRS), change = random_below(3) - 1;
        assert_int_equal(number_map_get(&map, at / 7, at % 7), values[at]);
        if (round < 200000) {
            assert_int_equal(number_map_add(&map, at / 7, at % 7, change), values[at] += change);
        } else {
            assert_int_equal(number_map_take(&map, at / 7, at % 7), values[at]);
            values[at] = 0;
        }
    }
    assert_in_range(number_map_memory(&map), 1, 64 << 10);
    number_map_clear(&map);
    assert_int_equal(mem_used(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_set_agrees_with_a_sorted_array_as_it_fills_and_drains),
                                       cmocka_unit_test(a_number_map_agrees_with_an_array)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
