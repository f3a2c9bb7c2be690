/* The stream engine's edges: what the random tests in stream_property_test.c do not reach or cannot judge. */
#include <inttypes.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "stream_model.h"

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "stream/needs.h"
#include "stream/notes.h"

static const stream_block_limits usual = {4096, 100};

static stream_id at(uint64_t ms) { return (stream_id){ms, 0}; }
static void add(stream *s, uint64_t ms) { stream_append(s, at(ms), (slice[]){SLICE("f"), SLICE("value")}, 1, usual); }

/* Entries 1-0 to count-0. */
static stream *stream_of(uint64_t count) {
    stream *s = stream_new();
    for (uint64_t ms = 1; ms <= count; ms++) add(s, ms);
    return s;
}

/* A group that holds every entry, dealt out to that many consumers in turn. */
static stream_group *holding_all(stream *s, int consumers) {
    stream_group *g = stream_group_create(s, SLICE("g"), s->last_id, STREAM_UNKNOWN);
    for (uint64_t ms = 1; ms <= s->length; ms++)
        pending_put(g, at(ms), model_consumer(g, (int)(ms % consumers)), 1000, 1);
    return g;
}

static void finish(stream *s) {
    stream_check(s);
    stream_free(s);
    reclaim_finish();
}

static void ids_parse_and_print(void **state) {
    (void)state;
    stream_id_printer printer = {0};
    stream_id id = {0, 0}, parsed = {0, 0};
    for (int i = 0; i < 200000; i++) {
        id.ms = i % 100 ? id.ms + random_below(400) - 100 : random_next() >> random_below(64);
        id.seq = random_next() >> random_below(64);
        char expected[STREAM_ID_SIZE], text[STREAM_ID_SIZE];
        snprintf(expected, sizeof expected, "%" PRIu64 "-%" PRIu64, id.ms, id.seq);
        slice printed = {text, (size_t)(stream_id_print(&printer, text, id) - text)};
        assert_true(slice_equal(printed, slice_of(expected)));
        assert_true(stream_id_parse(printed, 0, &parsed) && stream_id_equal(parsed, id));
    }
    assert_true(stream_id_parse(SLICE("000000000000000000000005"), 7, &parsed) && parsed.ms == 5 && parsed.seq == 7);
    const char *const bad[] = {"",
                               "-",
                               "1-",
                               "-1",
                               "1-2-3",
                               "1234567:9",
                               "1234567890123-:",
                               "1234567890123-1x",
                               "123456789012x-1",
                               "12345-7890123-1",
                               "1234/6789",
                               "1 ",
                               "18446744073709551616",
                               "1-18446744073709551616"};
    for (size_t i = 0; i < countof(bad); i++) assert_false(stream_id_parse(slice_of(bad[i]), 0, &parsed));
}

static void pending_entries_take_under_16_bytes(void **state) {
    (void)state;
    stream *s = stream_of(100000);
    size_t before = mem_used(), reported = stream_memory(s, 0);
    holding_all(s, 16);
    assert_in_range(mem_used() - before, 12 * s->length, 16 * s->length);
    assert_in_range(stream_memory(s, 0) - reported, 12 * s->length, 16 * s->length);
    finish(s);
}

static void stragglers_do_not_keep_a_leaf_each(void **state) {
    (void)state;
    stream *s = stream_of(100000);
    size_t before = mem_used();
    stream_group *g = holding_all(s, 1);
    for (uint64_t ms = 1; ms <= s->length; ms++) {
        if (ms % 100) pending_remove(g, at(ms));
    }
    assert_in_range(mem_used() - before, 0, 50 * g->pending_count);
    finish(s);
}

static void entries_that_an_acked_trim_spares_do_not_keep_their_blocks_whole(void **state) {
    (void)state;
    size_t before = mem_used();
    stream *s = stream_new();
    slice words[] = {SLICE("job"), SLICE("a payload of some sixty bytes, as the jobs of a queue have it")};
    for (uint64_t ms = 1; ms <= 100000; ms++) stream_append(s, at(ms), words, 1, usual);
    stream_group *g = holding_all(s, 1);
    size_t full = mem_used() - before;
    trim_request all = {.goal = TRIM_MAXLEN, .references = TRIM_ACKED};
    assert_int_equal(stream_trim(s, &all, NULL).removed, 0);
    for (uint64_t ms = 1; ms <= 100000; ms++) {
        if (ms % 100 != 1) pending_remove(g, at(ms));
        if (ms % 20000 == 0) stream_trim(s, &all, NULL);
    }
    assert_int_equal(s->length, 1000);
    assert_in_range(mem_used() - before, 0, full / 20);
    finish(s);
}

/* Sorting the groups is what made each of these take time in proportion to their number. */
static void a_group_that_comes_and_goes_leaves_the_others_alone(void **state) {
    (void)state;
    stream *s = stream_of(1000);
    for (int i = 0; i < 50; i++) stream_group_create(s, (slice){(char *)&i, sizeof i}, at(900 + i), STREAM_UNKNOWN);
    for (trim_references references = TRIM_KEEPREF; references <= TRIM_ACKED; references++) {
        stream_group *g = stream_group_create(s, SLICE("brief"), STREAM_ID_MIN, STREAM_UNKNOWN);
        trim_request one = {.goal = TRIM_MAXLEN, .most = s->length - 1, .references = references};
        assert_int_equal(stream_trim(s, &one, NULL).lost_undelivered, references != TRIM_ACKED);
        stream_group_destroy(g);
        assert_true(stream_is_needed(s, at(901)) && !stream_is_needed(s, at(900)));
        assert_null(s->groups->members.by_name);
    }
    finish(s);
}

static void big_structures_are_freed_in_slices(void **state) {
    (void)state;
    size_t before = mem_used();
    stream *s = stream_of(200000);
    stream_group *g = holding_all(s, 1);
    size_t full = mem_used() - before;
    stream_consumer_delete(g, model_consumer(g, 0));
    assert_int_equal(g->pending_count, 0);
    assert_int_equal(stream_trim(s, &(trim_request){.most = 10}, NULL).removed, 199990);
    assert_true(mem_used() - before > full / 2);
    reclaim_finish();
    assert_true(mem_used() - before < full / 100);
    finish(s);
    assert_int_equal(mem_used(), before);
}

static void more_consumers_than_a_narrow_slot_can_name(void **state) {
    (void)state;
    enum { CONSUMERS = 70000 };
    stream *s = stream_of(2 * (uint64_t)CONSUMERS);
    stream_group *g = holding_all(s, CONSUMERS);
    for (int number = 1; number < CONSUMERS; number += 997) {
        pending_cursor history = pending_seek(g, STREAM_ID_MIN, model_consumer(g, number), PENDING_ANY_TIME);
        pending_entry entry = {0};
        assert_true(pending_next(&history, &entry) && entry.id.ms == (uint64_t)number);
        assert_true(pending_next(&history, &entry) && entry.id.ms == (uint64_t)number + CONSUMERS);
        assert_false(pending_next(&history, &entry));
        stream_consumer_delete(g, entry.owner);
    }
    for (size_t i = 1; i < g->consumers.count; i++) {
        assert_true(slice_compare(stream_consumer_at(g, i - 1)->member.name, stream_consumer_at(g, i)->member.name) <
                    0);
    }
    finish(s);
}

static void an_id_that_is_used_again_has_a_payload_again(void **state) {
    (void)state;
    stream *s = stream_of(3);
    stream_group *g = holding_all(s, 1);
    pending_put(g, at(3), model_consumer(g, 0), 5, 1);
    stream_delete(s, at(3));
    assert_int_equal(pending_oldest_time(g, true), 1000);
    stream_set_last_id(s, at(2));
    assert_int_equal(pending_oldest_time(g, true), 1000);
    add(s, 3);
    assert_true(stream_contains(s, at(3)));
    assert_int_equal(pending_oldest_time(g, true), 5);
    finish(s);
}

static void approximate_trims_take_whole_blocks(void **state) {
    (void)state;
    stream *s = stream_of(10050);
    trim_request request = {.most = 9951, .approximate = true};
    assert_int_equal(stream_trim(s, &request, NULL).removed, 0);
    request.most = 9950;
    assert_int_equal(stream_trim(s, &request, NULL).removed, 100);
    assert_int_equal(stream_trim(s, &(trim_request){.approximate = true, .limit = 250}, NULL).removed, 200);
    assert_int_equal(stream_trim(s, &(trim_request){TRIM_MINID, .min_id = at(5000), .approximate = true}, NULL).removed,
                     4600);
    request = (trim_request){TRIM_MAXBYTES, .most = s->block_bytes / 3};
    assert_int_equal(stream_trim(s, &request, NULL).removed % 100, 0);
    assert_in_range(s->block_bytes, request.most, request.most + usual.bytes);
    request.most = 0;
    stream_trim(s, &request, NULL);
    assert_int_equal(s->length, 50);

    /* Only dropping the last block makes room, so the new entry goes into another. */
    request = (trim_request){.most = 1, .approximate = true};
    assert_true(stream_would_fit(s, at(20000), &request, 50));
    add(s, 20000);
    assert_int_equal(stream_trim(s, &request, NULL).removed, 50);
    finish(s);
}

static void count_call(void *count, const stream_group *g) {
    (void)g;
    ++*(int *)count;
}

static void only_the_first_loss_is_announced(void **state) {
    (void)state;
    stream *s = stream_of(10);
    stream_group *g = stream_group_create(s, SLICE("g"), at(2), 2);
    int calls = 0;
    for (uint64_t left = 10; left-- > 0;) {
        stream_trim(s, &(trim_request){.most = left}, &(trim_observer){&calls, .first_loss = count_call});
        assert_int_equal(calls, left < 8);
    }
    assert_int_equal(stream_group_get_losses(g).lost_undelivered, 8);
    finish(s);
}

static void loss_counters_stop_at_their_maximum(void **state) {
    (void)state;
    stream *s = stream_of(5);
    stream_group *g = stream_group_create(s, SLICE("g"), STREAM_ID_MIN, 0);
    stream_group_set_losses(g, (stream_group_losses){.lost_undelivered = INT64_MAX});
    stream_trim(s, &(trim_request){.most = 0}, NULL);
    assert_int_equal(stream_group_get_losses(g).lost_undelivered, INT64_MAX);
    finish(s);
}

static void reading_and_advancing_count_alike(void **state) {
    (void)state;
    stream *s = stream_of(1000);
    stream_group *read = stream_group_create(s, SLICE("read"), STREAM_ID_MIN, STREAM_UNKNOWN);
    stream_group *moved = stream_group_create(s, SLICE("moved"), STREAM_ID_MIN, STREAM_UNKNOWN);
    assert_int_equal(stream_group_lag(read), 1000);
    stream_group_note_read(read, at(1), at(600), 600);
    stream_group_advance(moved, at(600));
    assert_true(read->entries_read == 600 && moved->entries_read == 600 && stream_group_lag(moved) == 400);
    stream_delete(s, at(700));
    assert_int_equal(stream_group_lag(moved), STREAM_UNKNOWN);
    stream_group_advance(moved, at(1000));
    assert_true(moved->entries_read == 1000 && stream_group_lag(moved) == 0);
    assert_false(stream_group_advance(moved, at(5)));
    finish(s);
}

static bool has_token(const stream *s, const char *producer, const char *token, int64_t now) {
    stream_id id;
    return stream_tokens_find(s, slice_of(producer), slice_of(token), now, &id);
}

static void add_token(stream *s, const char *producer, const char *token, int64_t now) {
    stream_tokens_add(s, &(stream_token){slice_of(producer), slice_of(token), at(1), now, false});
}

static void tokens_lapse_by_number_and_by_age(void **state) {
    (void)state;
    size_t before = mem_used();
    stream *s = stream_new();
    stream_tokens_set_limits(s, (stream_token_limits){1, 2});
    add_token(s, "other", "a", 0);
    add_token(s, "p", "a", 10);
    add_token(s, "p", "b", 20);
    add_token(s, "p", "c", 30);
    stream_tokens_set_limits(s, (stream_token_limits){1, 2});
    assert_true(has_token(s, "other", "a", 30) && !has_token(s, "p", "a", 30));
    assert_true(has_token(s, "p", "b", 1019) && !has_token(s, "p", "b", 1020));
    assert_int_equal(stream_tokens_expire(s, 1020), 1030);
    stream *copy = stream_copy(s);
    assert_streams_equal(s, copy, 1020);
    stream_tokens_set_limits(s, (stream_token_limits){2, 2});
    assert_true(has_token(copy, "p", "c", 1020) && !has_token(s, "p", "c", 1020));
    finish(copy);
    finish(s);
    assert_int_equal(mem_used(), before);
}

static void content_tokens_ignore_only_the_order_of_pairs(void **state) {
    (void)state;
    char first[STREAM_CONTENT_TOKEN_SIZE], second[STREAM_CONTENT_TOKEN_SIZE];
    stream_content_token((slice[]){SLICE("ab"), SLICE("c"), SLICE("x"), SLICE("y")}, 2, first);
    stream_content_token((slice[]){SLICE("x"), SLICE("y"), SLICE("ab"), SLICE("c")}, 2, second);
    assert_memory_equal(first, second, sizeof first);
    stream_content_token((slice[]){SLICE("a"), SLICE("bc"), SLICE("x"), SLICE("y")}, 2, second);
    assert_memory_not_equal(first, second, sizeof first);
}

static void content_tokens_are_those_of_redis_8(void **state) {
    (void)state;
    char token[STREAM_CONTENT_TOKEN_SIZE];
    stream_content_token((slice[]){SLICE("a"), SLICE("1"), SLICE("b"), SLICE("two")}, 2, token);
    assert_memory_equal(token, "\xc1\x26\x6c\x11\x09\x99\x86\x6e\xbe\x06\x0b\x81\x73\x08\x99\xc0", sizeof token);
}

/* The notes are from a DUMP of commit 6254178, after `XADD s IDMPAUTO shop * order 17`. */
static void content_tokens_of_the_first_release_still_match(void **state) {
    (void)state;
    const int64_t then = 1798560729772;
    stream *s = stream_new();
    assert_null(stream_notes_apply(s, SLICE("\x01\x04\x00\x02"
                                            "dd\x05\x02\x03\x04shop\x10I\x83\xad\xbb\xbdzs{\xbb\x8f\x8d\xe5\xed"
                                            "3\xbb\xa4\xac\x95\xcb\x94\xac"
                                            "4\x00\xac\x95\xcb\x94\xac"
                                            "4")));
    char token[STREAM_CONTENT_TOKEN_SIZE];
    stream_id id;
    assert_true(
        stream_tokens_find_content(s, SLICE("shop"), (slice[]){SLICE("order"), SLICE("17")}, 1, then, token, &id));
    assert_int_equal(id.ms, then);
    assert_false(
        stream_tokens_find_content(s, SLICE("shop"), (slice[]){SLICE("order"), SLICE("18")}, 1, then, token, &id));
    finish(s);
}

static stream *stream_with_notes(void) {
    stream *s = stream_of(2);
    stream_group *g = holding_all(s, 1);
    s->entries_added = 300;
    g->entries_read = 299;
    stream_group_count_dead_letter(g);
    stream_tokens_set_limits(s, (stream_token_limits){100, 5});
    add_token(s, "p", "t", 7);
    return s;
}

/* These bytes are in released files. */
#define VERSION_1_NOTES                                                                                                \
    SLICE("\1"                                                                                                         \
          "\1\0\3\xac\2\0\0"                                                                                           \
          "\2\1\4\1g\xac\2\0\0\1"                                                                                      \
          "\3\2\2\1g\3c00\0\0"                                                                                         \
          "\4\0\2\x64\5"                                                                                               \
          "\5\2\3\1p\1t\1\0\7")

static void notes_keep_their_format(void **state) {
    (void)state;
    stream *s = stream_with_notes(), *bare = stream_of(2);
    holding_all(bare, 1);
    buf echo = {0};
    buf_add_char(&echo, STREAM_NOTES_VERSION);
    stream_note_all(&echo, s, true, NULL, NULL);
    assert_true(slice_equal(buf_slice(&echo), VERSION_1_NOTES));
    assert_null(stream_notes_apply(bare, VERSION_1_NOTES));
    assert_streams_equal(s, bare, 7);

    /* An unknown kind, and a known one with a further field. */
    assert_non_null(stream_notes_apply(bare, SLICE("\1\x63\1\1\1x\5")));
    assert_non_null(stream_notes_apply(bare, SLICE("\1\1\0\4\x09\0\0\1")));
    assert_streams_equal(s, bare, 7);
    buf_free(&echo);
    finish(bare);
    finish(s);
}

static void damaged_notes_change_nothing(void **state) {
    (void)state;
    const slice damaged[] = {SLICE(""),
                             SLICE("\2"),
                             SLICE("\1\1\0\3\x09\0\0\1\0\3\1"),
                             SLICE("\1\1\0\2\x09\0"),
                             SLICE("\1\1\0\3\xff\xff\xff\xff\xff\xff\xff\xff\xff\1\0\0"),
                             SLICE("\1\1\0\3\xff\xff\xff\xff\xff\xff\xff\xff\xff\2\0\0"),
                             SLICE("\1\1\0\3\x09\0\0\4\0\2\0\5"),
                             SLICE("\1\5\2\3\1p\1t\1\0\7")};
    stream *s = stream_of(2), *same = stream_of(2);
    for (size_t i = 0; i < countof(damaged); i++) assert_non_null(stream_notes_apply(s, damaged[i]));
    assert_streams_equal(s, same, 0);
    finish(s);
    finish(same);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ids_parse_and_print),
        cmocka_unit_test(pending_entries_take_under_16_bytes),
        cmocka_unit_test(stragglers_do_not_keep_a_leaf_each),
        cmocka_unit_test(entries_that_an_acked_trim_spares_do_not_keep_their_blocks_whole),
        cmocka_unit_test(a_group_that_comes_and_goes_leaves_the_others_alone),
        cmocka_unit_test(big_structures_are_freed_in_slices),
        cmocka_unit_test(more_consumers_than_a_narrow_slot_can_name),
        cmocka_unit_test(an_id_that_is_used_again_has_a_payload_again),
        cmocka_unit_test(approximate_trims_take_whole_blocks),
        cmocka_unit_test(only_the_first_loss_is_announced),
        cmocka_unit_test(loss_counters_stop_at_their_maximum),
        cmocka_unit_test(reading_and_advancing_count_alike),
        cmocka_unit_test(tokens_lapse_by_number_and_by_age),
        cmocka_unit_test(content_tokens_ignore_only_the_order_of_pairs),
        cmocka_unit_test(content_tokens_are_those_of_redis_8),
        cmocka_unit_test(content_tokens_of_the_first_release_still_match),
        cmocka_unit_test(notes_keep_their_format),
        cmocka_unit_test(damaged_notes_change_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
