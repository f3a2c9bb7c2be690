/* Sorted sets, and with them the rank tree, against a sorted array. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/mem.h"
#include "base/random.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "elements.h"
#include "types/zset.h"

typedef struct {
    slice member;
    double score;
} entry;

typedef double score_maker(size_t step);

static entry model[ELEMENT_IDS];
static size_t model_count;

/* model_count if it is absent. */
static size_t model_rank(slice member) {
    size_t rank = 0;
    while (rank < model_count && !slice_equal(model[rank].member, member)) rank++;
    return rank;
}

static void model_remove(size_t first, size_t count) {
    model_count -= count;
    memmove(model + first, model + first + count, (model_count - first) * sizeof *model);
}

static void model_add(slice member, double score) {
    size_t rank = model_count++;
    for (; rank > 0; rank--) {
        entry other = model[rank - 1];
        if (other.score < score || (other.score == score && slice_compare(other.member, member) < 0)) break;
        model[rank] = other;
    }
    model[rank] = (entry){member, score};
}

static double equal_scores(size_t step) { return step % 2 ? 0.0 : -0.0; }
static double rising_scores(size_t step) { return 1.7e12 + (double)step; }
static double falling_scores(size_t step) { return -(double)step / 4; }

static double mixed_scores(size_t step) {
    static const double edges[] = {INFINITY, -INFINITY,    0x1p53,         -0x1p63, 0x1p63, 1e300, 5e-324,
                                   0.001,    0x1p43 - 0.5, 1700000000.123, -0.0,    127,    128};
    if (step % 3 == 0) return edges[random_below(countof(edges))];
    return step % 3 == 1 ? random_fraction() * 200 - 100 : (double)random_below(20) / 10;
}

static void check_walk(const zset_value *z, size_t rank, bool backward) {
    zset_iterator it = zset_iterate(z, rank, backward);
    slice member;
    double score;
    for (; rank < model_count; rank += backward ? SIZE_MAX : 1) {
        assert_true(zset_next(&it, &member, &score));
        assert_slice(model[rank].member, member);
        assert_memory_equal(&model[rank].score, &score, sizeof score);
    }
    assert_false(zset_next(&it, &member, &score));
}

static void count_scanned(void *count, slice member, const slice *text) {
    double score;
    assert_true(num_parse_double(*text, &score) && score == model[model_rank(member)].score);
    ++*(size_t *)count;
}

static void check_whole(const zset_value *z) {
    check_walk(z, random_below(model_count + 2), false);
    check_walk(z, model_count - 1, true);
    zset_value *copy = zset_copy(z);
    assert_string_equal(zset_encoding(z), zset_encoding(copy));
    check_walk(copy, 0, false);
    zset_release(copy);
    zset_draft *draft = zset_draft_new(fmax);
    for (size_t i = model_count; i-- > 0;) zset_draft_add(draft, model[i].member, -INFINITY);
    for (size_t i = 0; i < model_count; i++) zset_draft_add(draft, model[i].member, model[i].score);
    copy = zset_draft_finish(draft);
    check_walk(copy, 0, false);
    zset_release(copy);
    size_t scanned = 0;
    for (uint64_t cursor = 0; (cursor = zset_scan(z, cursor, count_scanned, &scanned));) continue;
    assert_int_equal(model_count, scanned);
}

static void check_bounds(const zset_value *z, slice member, double score, bool by_member) {
    size_t below = 0, equal = 0;
    for (const entry *e = model; e < model + model_count; e++) {
        int order = by_member ? slice_compare(e->member, member) : (e->score > score) - (e->score < score);
        below += order < 0;
        equal += order == 0;
    }
    assert_int_equal(below, by_member ? zset_count_before(z, member, false) : zset_count_below(z, score, false));
    assert_int_equal(below + equal, by_member ? zset_count_before(z, member, true) : zset_count_below(z, score, true));
}

static void take_step(zset_value **z, slice member, double score, bool adding) {
    size_t rank = model_rank(member), got_rank = rank;
    bool present = rank < model_count;
    double got_score;
    assert_int_equal(present, zset_rank(*z, member, &got_rank));
    assert_int_equal(present, zset_score(*z, member, &got_score));
    if (present) assert_true(got_rank == rank && got_score == model[rank].score);
    if (adding) {
        assert_int_equal(!present, zset_put(z, member, score));
        if (present && model[rank].score == score) return;
        model_remove(rank, present);
        model_add(member, score);
    } else if (random_below(50)) {
        assert_int_equal(present, zset_remove(z, member));
        model_remove(rank, present);
    } else {
        size_t count = min_size(random_below(100), model_count), first = random_below(model_count - count + 1);
        if (random_below(2)) first = random_below(2) * (model_count - count);
        zset_remove_ranks(z, first, count);
        model_remove(first, count);
    }
}

static void run(slice (*element)(size_t), size_t variety, score_maker *make_score, size_t steps) {
    zset_value *z = zset_new();
    bool outgrown = false;
    model_count = 0;
    for (size_t step = 0; step < steps; step++) {
        slice member = element(random_below(variety));
        double score = make_score(step);
        bool adding = random_below(10) < (step < steps / 2 ? 9 : 2);
        if (step % 8 == 0) check_bounds(z, member, score, make_score == equal_scores);
        take_step(&z, member, score, adding);
        outgrown |= (int64_t)model_count > settings.zset_max_ziplist_entries ||
                    (adding && (int64_t)member.len > settings.zset_max_ziplist_value);
        assert_int_equal(model_count, zset_count(z));
        assert_string_equal(outgrown ? "skiplist" : "ziplist", zset_encoding(z));
        if (step % (steps / 4) == 0) check_whole(z);
    }
    zset_release(z);
}

static void agrees_with_a_sorted_array(void **state) {
    (void)state;
    score_maker *const makers[] = {equal_scores, rising_scores, falling_scores, mixed_scores};
    for (size_t i = 0; i < countof(makers); i++) {
        run(short_element, 100, makers[i], 2000);
        run(any_element, 300, makers[i], 2000);
        run(short_element, ELEMENT_IDS, makers[i], 8000);
    }
    settings.zset_max_ziplist_value = 1 << 20;
    run(any_element, 120, mixed_scores, 2000);
}

static zset_outcome update(zset_value **z, double score, unsigned conditions) {
    return zset_update(z, SLICE("m"), &score, conditions);
}

static void conditions_hold_in_both_layouts(void **state) {
    (void)state;
    for (int64_t limit = 0; limit <= 1; limit++) {
        settings.zset_max_ziplist_entries = limit;
        zset_value *z = zset_new();
        double score = 0;
        assert_int_equal(ZSET_DECLINED, update(&z, 1, ZSET_IF_PRESENT));
        assert_int_equal(ZSET_ADDED, update(&z, 1, ZSET_IF_LESS));
        assert_int_equal(ZSET_DECLINED, update(&z, 2, ZSET_IF_ABSENT));
        assert_int_equal(ZSET_DECLINED, update(&z, 1, ZSET_IF_GREATER));
        assert_int_equal(ZSET_DECLINED, update(&z, 0.5, ZSET_IF_LESS | ZSET_INCREMENT));
        assert_int_equal(ZSET_SAME, update(&z, 0, ZSET_INCREMENT));
        assert_int_equal(ZSET_CHANGED, update(&z, INFINITY, ZSET_IF_GREATER));
        assert_int_equal(ZSET_NOT_A_NUMBER, update(&z, -INFINITY, ZSET_INCREMENT));
        assert_true(zset_score(z, SLICE("m"), &score) && score == INFINITY);
        assert_int_equal(limit, zset_is_compact(z));
        zset_release(z);
    }
}

/* Four levels of tree. Member i has rank i. */
static void a_tall_tree_keeps_its_ranks_and_is_cut_in_slices(void **state) {
    (void)state;
    enum { SIZE = 60000, STRIDE = 7919 };
    size_t before = mem_used(), rank;
    zset_value *z = zset_new();
    element_scratch name;
    for (int64_t i = 0; i < SIZE; i++)
        zset_put(&z, element_spell(&name, i * STRIDE % SIZE), (double)(i * STRIDE % SIZE));
    size_t used = mem_used() - before;
    assert_in_range(zset_memory(z, 0), used - used / 20, used);
    for (int64_t i = 0; i < SIZE; i++) {
        if (i * STRIDE % SIZE % 2) assert_true(zset_remove(&z, element_spell(&name, i * STRIDE % SIZE)));
    }
    zset_remove_ranks(&z, 10000, 10000);
    for (int64_t i = 0; i < 20000; i++) {
        assert_true(zset_rank(z, element_spell(&name, i < 10000 ? 2 * i : 2 * i + 20000), &rank));
        assert_int_equal(i, rank);
    }
    assert_int_equal(0, reclaim_pending());
    zset_remove_ranks(&z, 1, 19998);
    assert_int_equal(1, reclaim_pending());
    model_count = 0;
    model_add(SLICE("0"), 0);
    model_add(SLICE("59998"), 59998);
    check_whole(z);
    assert_string_equal("skiplist", zset_encoding(z));
    zset_release(z);
}

int main(void) {
    const struct CMUnitTest tests[] = {COLLECTION_TEST(agrees_with_a_sorted_array),
                                       COLLECTION_TEST(conditions_hold_in_both_layouts),
                                       COLLECTION_TEST(a_tall_tree_keeps_its_ranks_and_is_cut_in_slices)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
