/* Seeded runs of Sentinels under faults. SIMULATION_SEEDS=N runs more of them, SIMULATION_SEED=N just that one, and
 * SIMULATION_TRACE=1 prints what happens. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/mem.h"
#include "base/random.h"
#include "confirm_model.h"
#include "sentinel/failover.h"
#include "sentinel_world.h"

enum { USUAL_SEEDS = 40, LONGEST_TO_AGREE = 600000, LONGEST_LEASE = 2000 };

static long seed;

static int between(int low, int high) { return low + (int)random_below((uint64_t)(high - low) + 1); }
static world_server *any_server(void) { return &world.servers[random_below(world.server_count)]; }
static size_t any_sentinel(void) { return random_below(world.sentinel_count); }
static bool can_be_asked(size_t index) {
    return world.sentinels[index].node.is_up && !world.sentinels[index].node.is_frozen;
}

static void trace(const char *what, int port) {
    if (world.traces) printf("# %8" PRId64 " %s %d\n", world.now, what, port);
}

static void check(bool holds, const char *otherwise) {
    if (holds && !world.fault.len) return;
    printf("# seed %ld: %s\n", seed, world.fault.len ? buf_text(&world.fault) : otherwise);
    fail();
}

static void for_each_seed(void (*run)(void)) {
    const char *only = getenv("SIMULATION_SEED"), *count = getenv("SIMULATION_SEEDS");
    long last = only || count ? strtol(only ? only : count, NULL, 10) : USUAL_SEEDS;
    int promotions = 0;
    for (seed = only ? last : 1; seed <= last; seed++) {
        size_t memory = mem_used();
        random_seed((uint64_t)seed);
        run();
        promotions += world.promotions;
        world_end();
        model_end();
        assert_int_equal(mem_used(), memory);
    }
    printf("# %d failovers\n", promotions);
    assert_true(only || promotions >= last);
}

static void begin_world(bool fails_over_unasked, size_t servers) {
    size_t sentinels = random_below(2) ? 3 : 5;
    buf directives = {0};
    buf_printf(&directives, "sentinel down-after-milliseconds jobs %d\nsentinel failover-timeout jobs %d\n",
               between(1000, 4000), between(3000, 10000));
    int quorum = fails_over_unasked ? between(1, (int)sentinels) : MOST_SENTINELS + 1;
    world_begin(servers, sentinels, quorum, buf_text(&directives));
    buf_free(&directives);
    for (size_t i = 0; i < world.server_count; i++) {
        world.servers[i].knows_write_pause = random_below(3) > 0;
        world.servers[i].lag = between(1, 40);
    }
    world_run(between(2000, 3000));
}

static void begin_any_world(bool fails_over_unasked) { begin_world(fails_over_unasked, (size_t)between(2, 4)); }

static void cut_network(void) {
    for (size_t i = 0; i < world.server_count; i++) world.servers[i].node.side = random_below(3) == 0;
    for (size_t i = 0; i < world.sentinel_count; i++) world.sentinels[i].node.side = random_below(3) == 0;
    trace("partition", 0);
}

static void upset_sentinel(world_sentinel *s) {
    int fault = between(0, 5);
    const char *const names[] = {"kill", "restart", "freeze or thaw", "move the clock of", "break the disk of", "trap"};
    trace(names[fault], s->node.port);
    if (fault <= 1) world_kill_sentinel(s);
    if (fault == 1) world_start_sentinel(s);
    if (fault == 2) s->node.is_frozen = s->node.is_up && !s->node.is_frozen;
    if (fault == 3) s->clock_skew += between(-5000, 5000);
    if (fault == 4) s->disk_is_broken = true;
    if (fault == 5 && s->machine) s->machine->crash_points = (unsigned)between(1, 2);
}

static void upset_server(world_server *s) {
    trace(s->node.is_up ? "kill or freeze" : "start", s->node.port);
    if (!s->node.is_up) {
        world_start_server(s);
    } else if (random_below(3)) {
        world_kill_server(s);
        if (model.count && random_below(2)) model_wipe((int)(s - world.servers));
    } else {
        s->node.is_frozen = !s->node.is_frozen;
    }
}

static void upset_anything(void) {
    size_t asked = any_sentinel();
    switch (random_below(10)) {
    case 0: cut_network(); break;
    case 1: upset_server(any_server()); break;
    case 2:
    case 3:
        if (can_be_asked(asked)) upset_server(&world.servers[world_named_master(asked)]);
        break;
    case 4: upset_sentinel(&world.sentinels[asked]); break;
    case 5: world.longest_delay = random_below(2) ? between(1, 20) : between(20, 700); break;
    case 6:
        if (can_be_asked(asked)) sentinel_failover_by_command(world_shard(asked), !model.count && random_below(2));
        break;
    default: trace("heal", 0), world_heal();
    }
}

static void settle(void) {
    trace("heal for good", 0);
    world.longest_delay = 5;
    for (size_t i = 0; i < world.sentinel_count; i++) {
        if (world.sentinels[i].machine) world.sentinels[i].machine->crash_points = 0;
    }
    world_heal();
    world_run(5000);
    check(world_run_until(world_agrees, LONGEST_TO_AGREE), "they never agree on one master");
}

static void ride_out_faults(void) {
    for (int faults = 0; faults < 20; faults++) {
        upset_anything();
        world_run(random_below(4) ? between(1000, 8000) : between(1, 300));
    }
    settle();
}

static void run_with_any_faults(void) {
    begin_any_world(true);
    ride_out_faults();
}

static void an_epoch_has_one_leader_and_all_agree_once_the_faults_end(void **state) {
    (void)state;
    for_each_seed(run_with_any_faults);
}

static bool named_master_confirms(void) { return world_agrees() && model_confirms(world_named_master(0)); }

static void run_confirming_with_any_faults(void) {
    size_t servers = random_below(2) ? 3 : 5;
    begin_world(true, servers);
    world_confirm_writes(servers == 5 ? (uint64_t)between(1, 2) : 1);
    world_run(2000);
    ride_out_faults();
    check(world_run_until(named_master_confirms, LONGEST_TO_AGREE), "writes never go on");
    check(model_lost_writes(world_named_master(0)) == 0, "confirmed writes are lost");
    check(model_kept_writes(world_named_master(0)) > 0, "nothing was confirmed");
}

static void no_fault_loses_a_confirmed_write_and_writes_go_on(void **state) {
    (void)state;
    for_each_seed(run_confirming_with_any_faults);
}

static void run_unfenced_failover(void) {
    begin_world(false, 3);
    world_confirm_writes(1);
    world_run(2000);
    world.servers[0].node.side = world.servers[1].node.side = 1;
    world_run(500);
    assert_int_equal(sentinel_failover_by_command(world_shard(0), true), FAILOVER_BEGUN);
    world_run(20000);
    check(model_lost_writes(world_named_master(0)) > 0, "the count of lost writes sees none");
}

static void without_the_fence_confirmed_writes_are_lost(void **state) {
    (void)state;
    for_each_seed(run_unfenced_failover);
}

static size_t leader;

static bool handover_has_begun(void) {
    const shard *sh = world_shard(leader);
    return sh->failover.stage == FAILOVER_NONE || sh->failover.handover.stage >= HANDOVER_PAUSING;
}

static void upset_handover(void) {
    size_t rival = any_sentinel();
    switch (random_below(8)) {
    case 0: cut_network(); break;
    case 1: trace("cut off", (int)leader), world.sentinels[leader].node.side = 1; break;
    case 2: trace("kill", (int)leader), world_kill_sentinel(&world.sentinels[leader]); break;
    case 3: upset_sentinel(&world.sentinels[leader]); break;
    case 4: trace("freeze a server", 0), any_server()->node.is_frozen = true; break;
    case 5: world.longest_delay = between(100, 1500); break;
    case 6:
        if (can_be_asked(rival)) sentinel_failover_by_command(world_shard(rival), false);
        break;
    default: break;
    }
}

static bool any_master_was_unreachable(void) {
    for (size_t i = 0; i < world.sentinel_count; i++) {
        if (world_has_logged(i, "cannot be reached")) return true;
    }
    return false;
}

static bool any_server_is_paused(void) {
    for (size_t i = 0; i < world.server_count; i++) {
        if (world.servers[i].paused_until > world.now) return true;
    }
    return false;
}

static void run_planned_failovers(void) {
    begin_any_world(false);
    for (int round = 0; round < 5; round++) {
        world.longest_delay = between(1, 20);
        leader = any_sentinel();
        sentinel_failover_by_command(world_shard(leader), false);
        world_run_until(handover_has_begun, 10000);
        world_run(between(0, 6 * world.longest_delay));
        upset_handover();
        world_run(LONGEST_LEASE + 6 * world.longest_delay);
        if (!world.sentinels[leader].node.is_up) check(!any_server_is_paused(), "a dead leader has left a pause");
        world_run(between(0, 3000));
        settle();
        size_t lost = world_lost_writes(&world.servers[world_named_master(0)]);
        check(lost == 0 || any_master_was_unreachable(), "confirmed writes are lost");
    }
    check(world_confirmed_writes() > 0, "nothing was written");
}

static void a_planned_failover_loses_nothing_wherever_it_is_upset(void **state) {
    (void)state;
    for_each_seed(run_planned_failovers);
}

static void run_forced_failover(void) {
    begin_any_world(false);
    assert_int_equal(sentinel_failover_by_command(world_shard(0), true), FAILOVER_BEGUN);
    settle();
    check(world_lost_writes(&world.servers[world_named_master(0)]) > 0, "the count of lost writes sees none");
}

static void a_forced_failover_loses_writes(void **state) {
    (void)state;
    for_each_seed(run_forced_failover);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_has_one_leader_and_all_agree_once_the_faults_end),
        cmocka_unit_test(a_planned_failover_loses_nothing_wherever_it_is_upset),
        cmocka_unit_test(a_forced_failover_loses_writes),
        cmocka_unit_test(no_fault_loses_a_confirmed_write_and_writes_go_on),
        cmocka_unit_test(without_the_fence_confirmed_writes_are_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
