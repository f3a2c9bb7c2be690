/* Numbers, globs, quoting, the hash and the bounded reader. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "base/arena.h"
#include "base/checked.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/mem.h"
#include "base/num.h"
#include "base/random.h"
#include "base/reader.h"
#include "base/words.h"

static void integers_print_as_libc_does_and_parse_back(void **state) {
    (void)state;
    random_seed(1);
    for (int round = 0; round < 20000; round++) {
        int64_t value = (int64_t)random_next() >> round % 64, parsed = 0;
        char want[NUM_INT_SIZE], got[NUM_INT_SIZE];
        snprintf(want, sizeof want, "%" PRId64, value);
        *num_format_i64(got, value) = '\0';
        assert_string_equal(want, got);
        assert_true(num_parse_i64(slice_of(got), &parsed) && parsed == value);
        if (value >= 0) assert_int_equal(strlen(want), num_digits((uint64_t)value));
    }
}

static void only_canonical_integers_parse(void **state) {
    (void)state;
    const char *bad[] = {"",
                         "-",
                         "-0",
                         "+1",
                         "01",
                         " 1",
                         "1 ",
                         "1x",
                         "9223372036854775808",
                         "-9223372036854775809",
                         "18446744073709551617",
                         "1234567:"};
    int64_t value;
    uint64_t unsigned_value;
    for (size_t i = 0; i < countof(bad); i++) assert_false(num_parse_i64(slice_of(bad[i]), &value));
    assert_true(num_parse_i64(SLICE("-9223372036854775808"), &value) && value == INT64_MIN);
    assert_true(num_parse_u64(SLICE("018446744073709551615"), &unsigned_value) && unsigned_value == UINT64_MAX);
    assert_false(num_parse_u64(SLICE("18446744073709551616"), &unsigned_value));
}

static void arithmetic_saturates(void **state) {
    (void)state;
    assert_true(saturating_add(INT64_MAX, 1) == INT64_MAX && saturating_add(INT64_MIN, -1) == INT64_MIN);
    assert_true(saturating_sub(0, INT64_MIN) == INT64_MAX && saturating_sub(-2, INT64_MAX) == INT64_MIN);
    assert_true(saturating_mul(INT64_MIN, -1) == INT64_MAX && saturating_mul(INT64_MAX, -2) == INT64_MIN);
}

static void a_glob_with_many_stars_ends(void **state) {
    (void)state;
    buf pattern = {0}, text = {0};
    for (int i = 0; i < 100000; i++) {
        buf_add_text(&pattern, "*a");
        buf_add_text(&text, "aa");
    }
    assert_true(glob_match(buf_slice(&pattern), buf_slice(&text)));
    buf_add_char(&pattern, 'b');
    assert_false(glob_match(buf_slice(&pattern), buf_slice(&text)));
    buf_free(&pattern);
    buf_free(&text);
}

static void any_bytes_survive_quoting(void **state) {
    (void)state;
    char bytes[256];
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (char)i;
    buf quoted = {0};
    word_list words = {0};
    words_quote(&quoted, (slice){bytes, sizeof bytes});
    for (size_t i = 0; i < quoted.len; i++) assert_in_range(quoted.data[i], ' ', '~');
    assert_true(words_split(&words, buf_slice(&quoted)));
    assert_int_equal(1, words.count);
    assert_true(slice_equal((slice){bytes, sizeof bytes}, words.items[0]));
    words_free(&words);
    buf_free(&quoted);
}

static void the_hash_depends_on_its_key_and_on_every_byte(void **state) {
    (void)state;
    char bytes[40] = {0};
    uint8_t key[16] = {0};
    hash_set_key(key);
    for (size_t len = 1; len <= sizeof bytes; len++) {
        uint64_t plain = hash_bytes((slice){bytes, len});
        assert_true(plain != hash_bytes((slice){bytes, len - 1}));
        for (size_t at = 0; at < len; at++) {
            bytes[at] = 1;
            assert_true(plain != hash_bytes((slice){bytes, len}));
            bytes[at] = 0;
        }
    }
    uint64_t before = hash_bytes(SLICE("key"));
    key[15] = 1;
    hash_set_key(key);
    assert_true(before != hash_bytes(SLICE("key")));
}

static void a_reader_stops_at_the_end_for_good(void **state) {
    (void)state;
    reader r = reader_over(SLICE("\x01\x02\xff\xfe\x07"));
    assert_int_equal(0x0102, reader_be(&r, 2));
    assert_true(reader_le_signed(&r, 2) == -257);
    assert_int_equal(0, reader_take(&r, UINT64_MAX).len);
    assert_int_equal(0, reader_byte(&r));
    assert_true(r.failed);
}

static void the_arena_keeps_outer_scratch_and_frees_all_at_the_end(void **state) {
    (void)state;
    size_t before = mem_used(), outer = arena_used;
    ARENA_LIST(int) numbers = {0};
    for (int i = 0; i < 100000; i++) {
        arena_push(&numbers, i);
        size_t inner = arena_used;
        memset(arena_alloc((size_t)i % 100), 0xff, (size_t)i % 100);
        arena_rewind(inner);
    }
    for (int i = 0; i < 100000; i++) assert_int_equal(numbers.items[i], i);
    arena_rewind(outer);
    assert_int_equal(mem_used(), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(integers_print_as_libc_does_and_parse_back),
                                       cmocka_unit_test(only_canonical_integers_parse),
                                       cmocka_unit_test(arithmetic_saturates),
                                       cmocka_unit_test(the_arena_keeps_outer_scratch_and_frees_all_at_the_end),
                                       cmocka_unit_test(a_glob_with_many_stars_ends),
                                       cmocka_unit_test(any_bytes_survive_quoting),
                                       cmocka_unit_test(the_hash_depends_on_its_key_and_on_every_byte),
                                       cmocka_unit_test(a_reader_stops_at_the_end_for_good)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
