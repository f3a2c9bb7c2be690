#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "../fuzz/data_driver.h"
#include "db/due.h"
#include "db/keyspace.h"
#include "resp/encode.h"

/* Lists stand in for a type with work: each is due at `base` plus the length of its key. */
static int64_t base;
static buf visited;

static void consider(database *db, object *o) { due_by(db, object_key(o), base + (int64_t)object_key(o).len); }
static void visit(database *db, object *o) { buf_printf(&visited, "%d:%.*s ", db->index, SLICE_ARGS(object_key(o))); }
static void visit_listed(void *db, object *o) { visit(db, o); }

static int start(void **state) {
    (void)state;
    static const due_handler handler = {.consider = consider, .visit = visit};
    data_reset();
    due_define(TYPE_LIST, &handler);
    base = 100;
    static const char *const keys[] = {"ccc", "a", "bb"};
    for (size_t i = 0; i < countof(keys); i++) data_run(WORDS(SLICE("RPUSH"), slice_of(keys[i]), SLICE("x")));
    return 0;
}

static void assert_visits(int64_t now, const char *expected) {
    visited.len = 0;
    while (due_step(now)) continue;
    assert_string_equal(buf_text(&visited), expected);
    assert_true(due_next > now);
}

static void keys_are_visited_once_at_their_earliest_time(void **state) {
    (void)state;
    due_by(live_db(0), SLICE("ccc"), 50);
    due_by(live_db(0), SLICE("a"), 500);
    assert_int_equal(due_time_of(live_db(0), SLICE("a")), 101);
    assert_visits(49, "");
    assert_visits(101, "0:ccc 0:a ");
    assert_visits(1000, "0:bb ");
}

static void a_key_that_goes_or_is_overwritten_loses_its_time(void **state) {
    (void)state;
    data_run(WORDS(SLICE("DEL"), SLICE("a")));
    data_run(WORDS(SLICE("SET"), SLICE("bb"), SLICE("text")));
    data_run(WORDS(SLICE("RENAME"), SLICE("ccc"), SLICE("dddd")));
    assert_visits(103, "");
    assert_visits(104, "0:dddd ");
}

static void times_move_with_their_keys(void **state) {
    (void)state;
    keyspace aside = keyspace_set_aside();
    assert_visits(1000, "");
    keyspace_install(&aside);
    assert_int_equal(due_next, 101);
    keyspace_swap(live_db(0), live_db(3));
    assert_visits(1000, "3:a 3:bb 3:ccc ");
}

static void a_review_asks_every_value_again(void **state) {
    (void)state;
    base = 10;
    due_review();
    assert_visits(0, "");
    assert_visits(12, "0:a 0:bb ");
}

static void a_listed_key_stays_listed_until_it_goes(void **state) {
    (void)state;
    due_enlist(live_db(0), SLICE("a"));
    due_enlist(live_db(0), SLICE("bb"));
    assert_visits(102, "0:a 0:bb ");
    data_run(WORDS(SLICE("DEL"), SLICE("a")));
    visited.len = 0;
    due_each_listed(live_db(0), visit_listed, live_db(0));
    assert_string_equal(buf_text(&visited), "0:bb ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(keys_are_visited_once_at_their_earliest_time, start),
        cmocka_unit_test_setup(a_key_that_goes_or_is_overwritten_loses_its_time, start),
        cmocka_unit_test_setup(times_move_with_their_keys, start),
        cmocka_unit_test_setup(a_review_asks_every_value_again, start),
        cmocka_unit_test_setup(a_listed_key_stays_listed_until_it_goes, start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
