#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "net/demand.h"

/* Whether demand is high after a tenth of a second of such turns. */
static bool after(demand *d, int turns, size_t connections) {
    for (int i = 0; i < turns; i++) demand_note_turn(d, connections);
    demand_review(d, d->since + 100);
    return d->is_high;
}

static void only_a_lasting_queue_calls_for_threads(void **state) {
    (void)state;
    demand d = {0};
    assert_false(after(&d, 0, 0));
    assert_false(after(&d, 10000, 1));
    assert_false(after(&d, 2, 200));
    assert_true(after(&d, 500, 40));
}

static void threads_stay_although_they_have_ended_the_queue(void **state) {
    (void)state;
    demand d = {0};
    assert_true(after(&d, 500, 40));
    assert_true(after(&d, 30000, 1));
    assert_true(after(&d, 11000, 1));
    assert_false(after(&d, 9000, 1));
}

static void threads_need_four_cores(void **state) {
    (void)state;
    static const size_t cases[][2] = {{0, 1}, {3, 1}, {4, 3}, {8, 7}, {64, 8}};
    for (size_t i = 0; i < countof(cases); i++) assert_int_equal(cases[i][1], demand_threads_for(cases[i][0]));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_a_lasting_queue_calls_for_threads),
                                       cmocka_unit_test(threads_stay_although_they_have_ended_the_queue),
                                       cmocka_unit_test(threads_need_four_cores)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
