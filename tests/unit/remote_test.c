/* wire/remote against a listener in this process, whose side of the talk each test writes by hand. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "config/config.h"
#include "resp/encode.h"
#include "wire/listener.h"
#include "wire/remote.h"

static wire far;
static remote near;
static buf heard; /* what the callbacks were told, in order */
static int port;

static void ignore(wire *w, unsigned events) {
    (void)w;
    (void)events;
}

static void take(listener *l, wire *w) {
    (void)l;
    wire_move(&far, w, ignore);
}

static listener server = {.accepted = take};

static void note(const char *what, resp_cursor reply) {
    resp_item item = resp_next(&reply);
    if (resp_is_aggregate(&item)) item = resp_next(&reply);
    buf_printf(&heard, "%s=%.*s ", what, SLICE_ARGS(item.text));
}

static void answered(remote *r, void *context, resp_cursor reply) {
    if (strcmp(context, "last") == 0) remote_close(r);
    note(context, reply);
}

static void pushed(remote *r, resp_cursor message) {
    (void)r;
    note("push", message);
}

static void lost(remote *r, const char *cause) {
    assert_false(remote_is_open(r));
    buf_printf(&heard, "lost=%s ", cause);
}

static void expect_to_hear(const char *text) {
    for (int turns = 0; heard.len < strlen(text) && turns < 2000; turns++) loop_wait(10);
    assert_string_equal(buf_text(&heard), text);
    heard.len = 0;
}

static void open_to(const char *host, const char *source) {
    assert_true(remote_open(&near, &(wire_target){.host = host, .port = port, .source = source}));
}

static void wait_until_connected(void) {
    for (int turns = 0; !(remote_is_connected(&near) && wire_is_connected(&far)) && turns < 2000; turns++)
        loop_wait(10);
    assert_true(remote_is_connected(&near));
}

static void call(const char *name) { remote_call(&near, WORDS(SLICE("PING")), answered, (void *)name); }
static void say(const char *text) { assert_int_equal(wire_write(&far, slice_of(text)), strlen(text)); }

static int set_up(void **state) {
    (void)state;
    far = WIRE_CLOSED;
    near = (remote){.lost = lost, .pushed = pushed};
    settings.bind[0] = "127.0.0.1";
    settings.bind_count = 1;
    if (!listener_open_tcp(&server, 0)) return -1;
    port = socket_local(server.sockets[0].watch.fd).port;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    remote_close(&near);
    wire_close(&far);
    listener_close(&server);
    buf_free(&heard);
    return 0;
}

static void calls_made_during_the_lookup_are_sent_and_answered_in_order(void **state) {
    (void)state;
    open_to("localhost", "127.0.0.2");
    call("a");
    call("b");
    wait_until_connected();
    assert_string_equal(wire_peer(&far).ip, "127.0.0.2");
    char sent[64] = "";
    assert_true(wire_await(&far, LOOP_READ, 20000));
    wire_read(&far, sent, sizeof sent - 1);
    assert_string_equal(sent, "*1\r\n$4\r\nPING\r\n*1\r\n$4\r\nPING\r\n");
    say("+one\r\n$3\r\nt");
    expect_to_hear("a=one ");
    assert_int_equal(remote_pending(&near), 1);
    say("wo\r\n");
    expect_to_hear("b=two ");
}

static void messages_are_told_from_replies(void **state) {
    (void)state;
    open_to("127.0.0.1", NULL);
    wait_until_connected();
    call("a");
    call("b");
    say("*3\r\n+message\r\n+c\r\n+m\r\n"
        "*3\r\n$7\r\nmessage\r\n+c\r\n+m\r\n"
        ">2\r\n$10\r\ninvalidate\r\n_\r\n"
        ">3\r\n$9\r\nsubscribe\r\n+c\r\n:1\r\n"
        "+unasked\r\n");
    expect_to_hear("a=message push=message push=invalidate b=subscribe push=unasked ");
}

static void forgotten_calls_and_those_behind_a_close_hear_nothing(void **state) {
    (void)state;
    static const char forgotten[] = "forgotten";
    open_to("127.0.0.1", NULL);
    wait_until_connected();
    call(forgotten);
    call("last");
    call("late");
    remote_forget(&near, forgotten);
    say("+1\r\n+2\r\n+3\r\n");
    expect_to_hear("last=2 ");
    assert_int_equal(remote_pending(&near), 0);
}

static void each_kind_of_loss_is_told_with_its_cause(void **state) {
    (void)state;
    open_to("127.0.0.1", NULL);
    wait_until_connected();
    say("HTTP/1.1 400\r\n");
    expect_to_hear("lost=a reply is not RESP ");
    wire_close(&far);

    open_to("127.0.0.1", NULL);
    wait_until_connected();
    wire_close(&far);
    expect_to_hear("lost=connection lost ");

    listener_close(&server);
    open_to("localhost", NULL);
    for (int turns = 0; remote_is_open(&near) && turns < 2000; turns++) loop_wait(10);
    assert_true(slice_starts_with(buf_slice(&heard), SLICE("lost=")));
}

static void a_remote_closed_during_its_lookup_leaves_another_s_alone(void **state) {
    (void)state;
    remote other = {.lost = lost};
    assert_true(remote_open(&other, &(wire_target){.host = "localhost", .port = port}));
    open_to("localhost", NULL);
    remote_close(&other);
    wait_until_connected();
    expect_to_hear("");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    config_setup();
    const struct CMUnitTest tests[] = {
        TEST(calls_made_during_the_lookup_are_sent_and_answered_in_order),
        TEST(messages_are_told_from_replies),
        TEST(forgotten_calls_and_those_behind_a_close_hear_nothing),
        TEST(each_kind_of_loss_is_told_with_its_cause),
        TEST(a_remote_closed_during_its_lookup_leaves_another_s_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
