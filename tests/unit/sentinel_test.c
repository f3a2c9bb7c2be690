/* Sentinel's rules and times, one by one, in the simulated world. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/random.h"
#include "sentinel/failover.h"
#include "sentinel/hello.h"
#include "sentinel_world.h"

enum { DOWN_AFTER = 2000, TIMEOUT = 20000, INFO_GAP = 10100, TICK = 100 };

static world_server *const servers = world.servers;

static void begin(size_t server_count, size_t sentinel_count, int quorum) {
    random_seed(1);
    world_begin(server_count, sentinel_count, quorum,
                "sentinel down-after-milliseconds jobs 2000\nsentinel failover-timeout jobs 20000\n");
    world_run(3000);
}

static int end(void **state) {
    (void)state;
    bool kept_promises = world.fault.len == 0;
    world_end();
    return kept_promises ? 0 : -1;
}

static const char *awaited;
static bool first_has_logged(void) { return world_has_logged(0, awaited); }

/* The ms until Sentinel 0 logs that, or -1 if it does not in two minutes. */
static int64_t time_to(const char *text) {
    int64_t began = world.now;
    world.sentinels[0].log.len = 0;
    awaited = text;
    return world_run_until(first_has_logged, 120000) ? world.now - began : -1;
}

static void a_silent_master_is_down_after_its_time_and_up_at_its_first_reply(void **state) {
    (void)state;
    begin(1, 1, 2);
    servers[0].node.is_frozen = true;
    assert_in_range(time_to("+sdown master"), DOWN_AFTER, DOWN_AFTER + PING_PERIOD + 2 * TICK);
    servers[0].is_loading = true;
    servers[0].node.is_frozen = false;
    assert_in_range(time_to("-sdown master"), 0, PING_PERIOD);
    assert_int_equal(time_to("+sdown"), -1);
}

static void a_master_that_calls_itself_a_replica_is_down_twenty_seconds_later(void **state) {
    (void)state;
    begin(2, 1, 1);
    world_set_master(&servers[0], 1);
    assert_in_range(time_to("+sdown master"), DOWN_AFTER + 20000, DOWN_AFTER + 20000 + INFO_GAP + TICK);
    assert_true(world_run_until(world_agrees, 60000));
}

static void a_master_that_loads_for_too_long_after_a_restart_is_down_on_request(void **state) {
    (void)state;
    begin(1, 1, 2);
    world_shard(0)->options.reboot_down_after = 5000;
    world_kill_server(&servers[0]);
    world_start_server(&servers[0]);
    servers[0].is_loading = true;
    assert_in_range(time_to("+sdown master"), 5000, 5000 + 3 * TICK);
    servers[0].is_loading = false;
    assert_in_range(time_to("-sdown master"), 0, PING_PERIOD + 2 * TICK);
}

static void without_a_quorum_nobody_stands(void **state) {
    (void)state;
    begin(2, 3, 3);
    world_kill_sentinel(&world.sentinels[2]);
    world_kill_server(&servers[0]);
    assert_int_equal(time_to("+odown"), -1);
    world_start_sentinel(&world.sentinels[2]);
    assert_in_range(time_to("#quorum 3/3"), DOWN_AFTER, DOWN_AFTER + ASK_PERIOD + 3 * TICK);
}

static void a_minority_is_never_elected_and_tries_again_after_twice_the_timeout(void **state) {
    (void)state;
    begin(2, 3, 1);
    world_kill_sentinel(&world.sentinels[1]);
    world_kill_sentinel(&world.sentinels[2]);
    world_kill_server(&servers[0]);
    time_to("+try-failover");
    assert_in_range(time_to("-failover-abort-not-elected"), 10000, 10000 + TICK);
    assert_in_range(time_to("+try-failover"), 2 * TIMEOUT - 10000 - TICK, 2 * TIMEOUT - 10000 + 1000 + TICK);
    assert_int_equal(world.promotions, 0);
}

static int promoted_after_death(void) {
    world_kill_server(&servers[0]);
    world_run(10000);
    return world_named_master(0);
}

static void priority_counts_first_and_zero_never(void **state) {
    (void)state;
    begin(4, 1, 1);
    servers[1].priority = 0;
    servers[3].priority = 99;
    servers[3].lag = 3000;
    world_run(5000);
    assert_int_equal(promoted_after_death(), 3);
}

static void then_the_offset(void **state) {
    (void)state;
    begin(4, 1, 1);
    servers[1].lag = servers[3].lag = 3000;
    world_run(5000);
    assert_int_equal(promoted_after_death(), 2);
}

static void then_the_run_id(void **state) {
    (void)state;
    begin(4, 1, 1);
    servers[0].paused_until = world.now + 100;
    servers[2].run_id = 0;
    world_run(50);
    assert_int_equal(promoted_after_death(), 2);
}

static void a_replica_that_has_not_synced_since_its_start_is_not_promoted(void **state) {
    (void)state;
    begin(2, 1, 1);
    world_kill_server(&servers[0]);
    world_kill_server(&servers[1]);
    world_start_server(&servers[1]);
    assert_true(time_to("-failover-abort-no-good-slave") > 0);
}

static void replicas_are_repointed_a_few_at_a_time(void **state) {
    (void)state;
    begin(5, 1, 1);
    world_shard(0)->options.parallel_syncs = 2;
    for (size_t i = 1; i < 5; i++) servers[i].lag = 2000;
    world_kill_server(&servers[0]);
    time_to("+promoted-slave");
    assert_in_range(time_to("+slave-reconf-sent"), 2000, 2000 + 3 * TICK);
    assert_in_range(time_to("+switch-master"), 2000, 2000 + 4 * TICK);
}

static void at_the_timeout_the_rest_are_repointed_at_once(void **state) {
    (void)state;
    begin(4, 1, 1);
    servers[1].priority = 1;
    servers[2].lag = servers[3].lag = 100000;
    world_kill_server(&servers[0]);
    time_to("+promoted-slave");
    assert_in_range(time_to("+slave-reconf-sent-be"), TIMEOUT, TIMEOUT + TICK);
    assert_true(world_has_logged(0, "+failover-end-for-timeout"));
    world_run(TICK);
    assert_true(servers[2].master == 1 && servers[3].master == 1);
}

static void strays_are_put_right_after_their_times(void **state) {
    (void)state;
    begin(3, 1, 1);
    world_set_master(&servers[1], NO_MASTER);
    assert_in_range(time_to("+convert-to-slave"), 8000, 2 * INFO_GAP);
    world_set_master(&servers[2], 1);
    assert_in_range(time_to("+fix-slave-config"), TIMEOUT, TIMEOUT + 2 * INFO_GAP);
    assert_true(world_run_until(world_agrees, 1000));
}

static void a_stray_that_was_promoted_afresh_gets_its_time_again(void **state) {
    (void)state;
    begin(2, 1, 1);
    world_set_master(&servers[1], NO_MASTER);
    time_to("-role-change");
    world_set_master(&servers[1], 0);
    world_set_master(&servers[1], NO_MASTER);
    assert_true(time_to("+convert-to-slave") > INFO_GAP + 8000);
}

static void in_tilt_it_judges_nothing_for_thirty_seconds(void **state) {
    (void)state;
    begin(2, 1, 1);
    world.sentinels[0].clock_skew = -60000;
    world_kill_server(&servers[0]);
    assert_in_range(time_to("+tilt #tilt mode entered"), 0, TICK);
    world_run(10000);
    world.sentinels[0].clock_skew += 2500;
    assert_in_range(time_to("+sdown master"), 30000, 30000 + 2 * TICK);
    assert_true(world_has_logged(0, "-tilt #tilt mode exited"));
    assert_in_range(time_to("+switch-master"), 0, 1000);
}

static void two_failovers_in_one_epoch_end_with_one_master(void **state) {
    (void)state;
    begin(3, 2, 3);
    world.sentinels[1].node.side = servers[2].node.side = 1;
    servers[0].node.side = 2;
    world_run(4000);
    for (size_t i = 0; i < 2; i++) sentinel_failover_by_command(world_shard(i), false);
    world_run(1000);
    assert_true(world_named_master(0) == 1 && world_named_master(1) == 2);
    assert_int_equal(world_shard(0)->config_epoch, world_shard(1)->config_epoch);
    world_heal();
    assert_true(world_run_until(world_agrees, 60000));
}

static bool demotion_is_sent(void) { return world_shard(0)->failover.handover.stage == HANDOVER_DEMOTING; }

static void a_demotion_that_is_held_up_past_the_lease_never_arrives(void **state) {
    (void)state;
    begin(2, 1, 2);
    sentinel_failover_by_command(world_shard(0), false);
    assert_true(world_run_until(demotion_is_sent, 1000));
    servers[0].node.side = 1;
    world_run(5000);
    world_heal();
    assert_true(time_to("-failover-abort-handover") >= 0);
    assert_true(world_run_until(world_agrees, 60000));
    assert_int_equal(world_named_master(0), 0);
    assert_int_equal(world_lost_writes(&servers[0]), 0);
}

static bool old_master_is_demoted(void) { return servers[0].master != NO_MASTER; }

static void a_demotion_whose_reply_is_lost_still_completes(void **state) {
    (void)state;
    begin(2, 1, 2);
    sentinel_failover_by_command(world_shard(0), false);
    assert_true(world_run_until(old_master_is_demoted, 1000));
    servers[0].node.side = 1;
    world_kill_server(&servers[0]);
    for (size_t i = 0; i < world.connection_count; i++) {
        if (world.connections[i]->to == &servers[0].node) world.connections[i]->back.bytes.len = 0;
        if (world.connections[i]->to == &servers[0].node) world.connections[i]->back.packets.len = 0;
    }
    world_heal();
    assert_true(time_to("+switch-master") >= 0);
    assert_int_equal(world_lost_writes(&servers[1]), 0);
}

static void a_master_that_stalls_and_steps_down_late_is_still_replaced(void **state) {
    (void)state;
    begin(2, 1, 2);
    sentinel_failover_by_command(world_shard(0), false);
    assert_true(world_run_until(demotion_is_sent, 1000));
    servers[0].node.is_frozen = true;
    assert_true(time_to("-failover-abort") >= 0);
    world_heal();
    assert_true(world_run_until(world_agrees, 3000));
    assert_int_equal(world_named_master(0), 1);
    assert_int_equal(world_lost_writes(&servers[1]), 0);
}

static void a_replica_that_is_yet_to_be_repointed_is_not_handed_over_to(void **state) {
    (void)state;
    begin(3, 1, 1);
    servers[2].priority = 1;
    world_set_master(&servers[2], 1);
    world_run(INFO_GAP);
    sentinel_failover_by_command(world_shard(0), false);
    world_run(1000);
    assert_int_equal(world.promotions, 0);
    world_set_master(&servers[2], 0);
    assert_in_range(time_to("+promoted-slave slave 192.0.2.1:7002"), 0, 1000);
}

static void a_lagging_replica_never_costs_a_pause(void **state) {
    (void)state;
    begin(2, 1, 1);
    servers[1].lag = 1500;
    world_run(3000);
    sentinel_failover_by_command(world_shard(0), false);
    assert_in_range(time_to("#no replica came close"), 5000, 5000 + TICK);
    assert_false(world_has_logged(0, "is paused"));
    world_kill_server(&servers[0]);
    assert_in_range(time_to("+switch-master"), DOWN_AFTER, DOWN_AFTER + 1000);
}

static void the_last_epoch_does_not_overflow(void **state) {
    (void)state;
    begin(2, 1, 1);
    sentinel_hear_hello(world_shard(0)->sentinel, SLICE("x,0,peer,9223372036854775807,jobs,192.0.2.1,7000,0"));
    assert_int_equal(sentinel_failover_by_command(world_shard(0), true), FAILOVER_NO_EPOCH);
}

#define TEST(name) cmocka_unit_test_teardown(name, end)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_silent_master_is_down_after_its_time_and_up_at_its_first_reply),
        TEST(a_master_that_calls_itself_a_replica_is_down_twenty_seconds_later),
        TEST(a_master_that_loads_for_too_long_after_a_restart_is_down_on_request),
        TEST(without_a_quorum_nobody_stands),
        TEST(a_minority_is_never_elected_and_tries_again_after_twice_the_timeout),
        TEST(priority_counts_first_and_zero_never),
        TEST(then_the_offset),
        TEST(then_the_run_id),
        TEST(a_replica_that_has_not_synced_since_its_start_is_not_promoted),
        TEST(replicas_are_repointed_a_few_at_a_time),
        TEST(at_the_timeout_the_rest_are_repointed_at_once),
        TEST(strays_are_put_right_after_their_times),
        TEST(a_stray_that_was_promoted_afresh_gets_its_time_again),
        TEST(in_tilt_it_judges_nothing_for_thirty_seconds),
        TEST(two_failovers_in_one_epoch_end_with_one_master),
        TEST(a_demotion_that_is_held_up_past_the_lease_never_arrives),
        TEST(a_demotion_whose_reply_is_lost_still_completes),
        TEST(a_master_that_stalls_and_steps_down_late_is_still_replaced),
        TEST(a_replica_that_is_yet_to_be_repointed_is_not_handed_over_to),
        TEST(a_lagging_replica_never_costs_a_pause),
        TEST(the_last_epoch_does_not_overflow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
