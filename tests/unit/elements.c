#include "elements.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "config/settings.h"

enum { SHORT_SIZE = 64, LONG_SIZE = 70000, LONG_EVERY = 37 };

slice integer_element(size_t id) {
    static char texts[ELEMENT_IDS][24];
    static const int64_t edges[] = {INT64_MIN, INT64_MAX, INT32_MIN, INT32_MAX, INT16_MIN, INT16_MAX, -1, -128, -129};
    int64_t number = (int64_t)id;
    if (id % 3 == 1 && id / 3 < countof(edges)) {
        number = edges[id / 3];
    } else if (id % 3 == 2) {
        number = (int64_t)((UINT64_C(1) << (14 + id % 49)) + id) * (id % 2 ? 1 : -1);
    }
    snprintf(texts[id], sizeof texts[id], "%" PRId64, number);
    return slice_of(texts[id]);
}

slice short_element(size_t id) {
    static char texts[ELEMENT_IDS][SHORT_SIZE + 1];
    static const char *const prefixes[] = {"0", "+", "-0", "m", "\xff"};
    if (id == 1) return SLICE("");
    if (id % 2 == 0) return integer_element(id / 2);
    int padding = id % 4 == 1 ? 0 : (int)(id % 59);
    int len = snprintf(texts[id], sizeof texts[id], "%s%zu%*s", prefixes[id % countof(prefixes)], id, padding, "");
    return (slice){texts[id], (size_t)len};
}

slice any_element(size_t id) {
    static const size_t lengths[] = {100, 101, 254, 255, 256, 3000, 9000, 65535, 65536};
    static char noise[LONG_SIZE];
    if (id % LONG_EVERY != 2) return short_element(id);
    for (uint32_t i = noise[0] ? LONG_SIZE : 0, x = 1; i < LONG_SIZE; i++, x = x * 1103515245 + 12345)
        noise[i] = (char)(x >> 16 | (i == 0));
    return (slice){noise + id / LONG_EVERY, lengths[id / LONG_EVERY % countof(lengths)]};
}

void assert_slice(slice want, slice got) {
    assert_int_equal(want.len, got.len);
    assert_true(slice_equal(want, got));
}

static size_t used_at_start;

int collection_test_start(void **state) {
    (void)state;
    random_seed(5);
    settings.hash_max_ziplist_entries = settings.set_max_intset_entries = 512;
    settings.hash_max_ziplist_value = settings.zset_max_ziplist_value = 64;
    settings.zset_max_ziplist_entries = 128;
    settings.list_max_ziplist_size = -2;
    settings.list_compress_depth = 0;
    used_at_start = mem_used();
    return 0;
}

int collection_test_end(void **state) {
    (void)state;
    reclaim_finish();
    return mem_used() == used_at_start ? 0 : -1;
}
