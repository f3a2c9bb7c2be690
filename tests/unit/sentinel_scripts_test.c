/* The script queue, with real processes and a clock that the test turns. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <unistd.h>

#include "sentinel/scripts.h"

static buf events;

static void note(const char *event, const char *text) { buf_printf(&events, "%s %s\n", event, text); }

static script_queue queue = {.report = note};

static void add_shell(const char *script) {
    script_queue_add(&queue, (const char *const[]){"/bin/sh", "-c", script, NULL});
}

static void run_until_idle(int64_t now) {
    for (script_queue_run(&queue, now); queue.running > 0; script_queue_run(&queue, now)) usleep(1000);
}

static bool lists(int64_t now, const char *text) {
    reply r = {0};
    script_queue_reply(&queue, now, &r);
    bool found = strstr(buf_text(&r.out), text) != NULL;
    buf_free(&r.out);
    return found;
}

static int clear(void **state) {
    (void)state;
    script_queue_clear(&queue);
    buf_free(&events);
    return 0;
}

static void success_and_other_statuses_are_final(void **state) {
    (void)state;
    add_shell("exit 0");
    add_shell("exit 3");
    script_queue_add(&queue, (const char *const[]){"/no/such/script", NULL});
    run_until_idle(1);
    assert_int_equal(queue.length, 0);
    assert_string_equal(buf_text(&events), "-script-error /no/such/script 0 2\n-script-error /bin/sh 0 3\n");
}

static void status_one_is_tried_ten_times_at_doubling_gaps(void **state) {
    (void)state;
    add_shell("exit 1");
    int64_t now = 1;
    run_until_idle(now);
    assert_true(lists(now, "scheduled\r\n$3\r\npid\r\n$1\r\n0\r\n$9\r\nrun-delay\r\n$5\r\n30000\r\n"));
    for (int64_t gap = 30000; gap <= 30000 << 8; gap *= 2) {
        script_queue_run(&queue, now + gap - 1);
        assert_true(queue.length == 1 && queue.running == 0);
        run_until_idle(now += gap);
    }
    assert_int_equal(queue.length, 0);
    assert_string_equal(buf_text(&events), "-script-error /bin/sh 0 1\n");
}

static void sixteen_run_and_256_are_kept_and_a_minute_is_too_long(void **state) {
    (void)state;
    for (int i = 0; i < 16; i++) add_shell("exec sleep 100");
    add_shell("exit 4");
    script_queue_run(&queue, 1);
    assert_int_equal(queue.running, 16);
    for (int i = 0; i < 240; i++) script_queue_add(&queue, (const char *const[]){"/no/such/script", NULL});
    assert_int_equal(queue.length, 256);
    assert_false(lists(1, "exit 4"));
    script_queue_run(&queue, 60001);
    assert_int_equal(events.len, 0);
    run_until_idle(60002);
    assert_true(slice_starts_with(buf_slice(&events), SLICE("-script-timeout /bin/sh ")));
    assert_int_equal(queue.length, 16);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(success_and_other_statuses_are_final, clear),
        cmocka_unit_test_teardown(status_one_is_tried_ten_times_at_doubling_gaps, clear),
        cmocka_unit_test_teardown(sixteen_run_and_256_are_kept_and_a_minute_is_too_long, clear),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
