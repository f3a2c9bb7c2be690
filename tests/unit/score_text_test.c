/* Scores print exactly as libc's %.17g does. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/num.h"
#include "base/random.h"

static void check(double value) {
    char want[NUM_DOUBLE_SIZE], got[NUM_DOUBLE_SIZE];
    snprintf(want, sizeof want, "%.17g", value);
    *num_format_double(got, value) = '\0';
    assert_string_equal(want, got);
}

static void around_each_power_of_ten_and_two(void **state) {
    (void)state;
    for (int exponent = -20; exponent < 64; exponent++) {
        const double powers[] = {pow(10, exponent), ldexp(1, exponent)};
        for (size_t i = 0; i < countof(powers); i++) {
            check(nextafter(powers[i], 0));
            check(-powers[i]);
            check(nextafter(powers[i], INFINITY));
        }
    }
}

/* Short mantissas make the ties. */
static void random_values_and_ties(void **state) {
    (void)state;
    random_seed(17);
    for (int i = 0; i < 200000; i++) {
        double mantissa = (double)(random_next() >> (11 + random_below(50)));
        check(ldexp(i % 2 ? mantissa : -mantissa, -(int)random_below(62)));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(around_each_power_of_ten_and_two),
                                       cmocka_unit_test(random_values_and_ties)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
