/* Lists against an array. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "elements.h"
#include "types/list.h"

enum { MODEL_SIZE = 4000 };

typedef struct {
    list_value *list;
    slice items[MODEL_SIZE];
    size_t count;
} subject;

static void model_insert(subject *s, size_t index, slice element) {
    memmove(s->items + index + 1, s->items + index, (s->count++ - index) * sizeof(slice));
    s->items[index] = element;
}

static void model_remove(subject *s, size_t index, size_t count) {
    s->count -= count;
    memmove(s->items + index, s->items + index + count, (s->count - index) * sizeof(slice));
}

static void check_walk(const subject *s, const list_value *l, size_t index, bool backward) {
    list_iterator it = list_iterate(l, index, backward);
    slice got;
    for (; index < s->count; index += backward ? SIZE_MAX : 1) {
        assert_true(list_next(&it, &got));
        assert_slice(s->items[index], got);
    }
    assert_false(list_next(&it, &got));
}

static void check_whole(const subject *s) {
    check_walk(s, s->list, random_below(s->count + 2), false);
    check_walk(s, s->list, random_below(s->count + 2), true);
    list_value *copy = list_copy(s->list);
    check_walk(s, copy, 0, false);
    assert_int_equal(list_packed_bytes(s->list), list_packed_bytes(copy));
    list_release(copy);
    if (settings.list_max_ziplist_size > 0)
        assert_true(list_chunk_count(s->list) * (size_t)settings.list_max_ziplist_size >= s->count);
}

static void remove_equal(subject *s, slice element, list_end from) {
    size_t limit = 1 + random_below(8), removed = 0, first = 0, found;
    while (first < s->count && !slice_equal(s->items[first], element)) first++;
    assert_int_equal(first < s->count, list_find(s->list, element, &found));
    if (first < s->count) assert_int_equal(first, found);
    for (size_t kept = 0; kept < s->count && removed < limit;) {
        size_t index = from == LIST_HEAD ? kept : s->count - 1 - kept;
        if (slice_equal(s->items[index], element)) {
            model_remove(s, index, 1);
            removed++;
        } else {
            kept++;
        }
    }
    assert_int_equal(removed, list_remove_equal(&s->list, element, from, limit));
}

static void take_step(subject *s, slice element, bool growing) {
    list_end end = random_below(2) ? LIST_HEAD : LIST_TAIL;
    size_t choice = random_below(growing && s->count < MODEL_SIZE ? 40 : 5), index = random_below(s->count + 1);
    element_scratch scratch;
    if (choice >= 15) {
        list_push(&s->list, end, element);
        model_insert(s, end == LIST_HEAD ? 0 : s->count, element);
    } else if (choice >= 5) {
        list_insert(&s->list, index, element);
        model_insert(s, index, element);
    } else if (choice >= 3 && index < s->count) {
        assert_slice(s->items[index], list_get(s->list, index, &scratch));
        list_replace(&s->list, index, element);
        s->items[index] = element;
    } else if (choice == 2) {
        remove_equal(s, element, end);
    } else {
        size_t count = random_below(300) ? min_size(random_below(3), s->count) : index;
        list_drop(&s->list, end, count);
        model_remove(s, end == LIST_HEAD ? 0 : s->count - count, count);
    }
    assert_int_equal(s->count, list_count(s->list));
}

static void agrees_with_an_array(void **state) {
    (void)state;
    static const int64_t chunk_sizes[] = {-2, -1, -9, 0, 1, 3, 128};
    static subject s;
    s.list = list_new();
    for (size_t round = 0; round < 3 * countof(chunk_sizes); round++) {
        settings.list_max_ziplist_size = chunk_sizes[round / 3];
        size_t variety = round % 3 == 0 ? 6 : 400;
        for (size_t step = 0; step < 6000; step++) {
            size_t id = random_below(variety);
            take_step(&s, round % 3 == 2 ? any_element(id) : short_element(id), step < 4000);
            if (step % 500 == 0) check_whole(&s);
        }
        list_drop(&s.list, LIST_TAIL, s.count);
        s.count = 0;
        check_whole(&s);
    }
    list_release(s.list);
}

static slice job(size_t id) {
    static char texts[40][100];
    char *text = texts[id % countof(texts)];
    return (slice){text, (size_t)snprintf(text, sizeof texts[0], "{\"queue\":\"default\",\"retry\":true,\"id\":%zu}",
                                          id % countof(texts))};
}

static void agrees_with_an_array_when_compressed(void **state) {
    (void)state;
    static subject s;
    s.list = list_new();
    uint64_t cursor = 0;
    for (size_t step = 0; step < 24000; step++) {
        settings.list_max_ziplist_size = step < 12000 ? 6 : -1;
        settings.list_compress_depth = (int64_t)(step / 1500 + 1) % 4;
        take_step(&s, step % 50 ? job(random_below(40)) : any_element(random_below(400)), step % 6000 < 4000);
        if (step % 8 == 0) s.list = list_relocate(s.list, &cursor);
        if (step % 500 == 0) check_whole(&s);
    }
    list_release(s.list);
}

static void compressed_lists_stay_small_and_can_be_walked_side_by_side(void **state) {
    (void)state;
    settings.list_compress_depth = 1;
    list_value *l = list_new();
    for (size_t i = 0; i < 20000; i++) list_push(&l, LIST_TAIL, job(i));
    list_iterator up = list_iterate(l, 5000, false), down = list_iterate(l, 15000, true);
    for (size_t i = 0; i < 500; i++) {
        slice element;
        assert_true(list_next(&up, &element) && slice_equal(element, job(5000 + i)));
        assert_true(list_next(&down, &element) && slice_equal(element, job(15000 - i)));
    }
    for (size_t i = 0; i < 500; i++) list_insert(&l, random_below(20000), job(i));
    list_remove_equal(&l, job(7), LIST_TAIL, SIZE_MAX);
    assert_true(list_memory(l, 0) < list_packed_bytes(l) / 5);
    list_release(l);
}

/* The compressor keeps memory of its own, so only the sanitizer can tell leaks here. */
static int end_compressed(void **state) {
    (void)state;
    reclaim_finish();
    return 0;
}
#define COMPRESSED_TEST(test) cmocka_unit_test_setup_teardown(test, collection_test_start, end_compressed)

static void assert_dense(const list_value *l) { assert_true(list_memory(l, 0) < list_packed_bytes(l) * 5 / 4); }

static void stays_dense_under_pushes_insertions_and_removals(void **state) {
    (void)state;
    list_value *l = list_new();
    for (size_t i = 0; i < 50000; i++) list_push(&l, i % 2 ? LIST_HEAD : LIST_TAIL, short_element(i % 1000));
    assert_dense(l);
    for (size_t i = 0; i < 50000; i++) list_insert(&l, 20000, SLICE("always at one place"));
    assert_dense(l);
    for (size_t id = 0; id < 1000; id++) list_remove_equal(&l, short_element(id), LIST_HEAD, SIZE_MAX);
    assert_int_equal(50000, list_count(l));
    assert_dense(l);
    list_drop(&l, LIST_HEAD, 49999);
    assert_true(list_memory(l, 0) < 100);
    list_release(l);
}

static void a_long_list_of_big_elements_wastes_little_and_can_be_edited(void **state) {
    (void)state;
    static const char text[1000];
    static subject s;
    s.list = list_new();
    for (size_t i = 0; i < 3000; i++) {
        slice element = {text, 300 + i % 700};
        list_push(&s.list, i % 2 ? LIST_HEAD : LIST_TAIL, element);
        model_insert(&s, i % 2 ? 0 : s.count, element);
    }
    assert_true(list_memory(s.list, 0) < list_packed_bytes(s.list) * 106 / 100);
    assert_true(list_chunk_count(s.list) < list_packed_bytes(s.list) / 8192 / 2);
    for (size_t step = 0; step < 4000; step++) take_step(&s, (slice){text, 300 + random_below(700)}, step < 1000);
    check_whole(&s);
    list_release(s.list);
}

static void a_long_list_is_trimmed_and_freed_in_slices(void **state) {
    (void)state;
    settings.list_max_ziplist_size = 2;
    list_value *l = list_new();
    for (size_t i = 0; i < 1000; i++) list_push(&l, LIST_TAIL, short_element(i));
    list_drop(&l, LIST_HEAD, 500);
    assert_int_equal(1, reclaim_pending());
    list_release(l);
    assert_int_equal(2, reclaim_pending());
}

int main(void) {
    const struct CMUnitTest tests[] = {COLLECTION_TEST(agrees_with_an_array),
                                       COMPRESSED_TEST(agrees_with_an_array_when_compressed),
                                       COMPRESSED_TEST(compressed_lists_stay_small_and_can_be_walked_side_by_side),
                                       COLLECTION_TEST(stays_dense_under_pushes_insertions_and_removals),
                                       COLLECTION_TEST(a_long_list_of_big_elements_wastes_little_and_can_be_edited),
                                       COLLECTION_TEST(a_long_list_is_trimmed_and_freed_in_slices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
