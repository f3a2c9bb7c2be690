/* Seeded elements for the tests of lists, hashes, sets and sorted sets. */
#pragma once

#include "base/slice.h"

/* Distinct ids give distinct elements: integers of every width, near-integers, and strings of up to 64 bytes. They
 * stay valid for good. */
enum { ELEMENT_IDS = 6000 };
slice short_element(size_t id);
/* The same, but some are long enough for every length encoding, and for a list chunk of their own. */
slice any_element(size_t id);
slice integer_element(size_t id);

void assert_slice(slice want, slice got);

/* cmocka fixtures: 5.0's default limits and a fixed seed; then a check that nothing has leaked. */
int collection_test_start(void **state);
int collection_test_end(void **state);
#define COLLECTION_TEST(test) cmocka_unit_test_setup_teardown(test, collection_test_start, collection_test_end)
