/* The cluster's logic, in simulation. SIM_SEEDS sets how many seeds run and SIM_FIRST_SEED where they start, SIM_NODES
 * the size of the cluster whose traffic and failover are measured, and SIM_LOG shows the nodes' logs. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/random.h"
#include "cluster/core/claims.h"
#include "cluster/core/election.h"
#include "cluster/core/membership.h"
#include "cluster/core/nodes_text.h"
#include "cluster/core/send.h"
#include "cluster_checks.h"
#include "cluster_sim.h"
#include "confirm_model.h"

enum { T = 2000, PATIENCE = 30 * T };

static uint64_t seed;

static uint64_t from_environment(const char *name, uint64_t otherwise) {
    const char *text = getenv(name);
    return text ? strtoull(text, NULL, 10) : otherwise;
}

static sim_node *node(size_t index) { return &sim.nodes[index]; }
static sim_node *any_node(void) { return node(random_below(sim.shape.nodes)); }
static bool all_agree(void) { return !sim_disagreement(); }
static bool is_master(const sim_node *n) { return node_is_master(n->view->myself); }

static int64_t await_agreement_within(int64_t most_ms) {
    int64_t took = sim_run_until(all_agree, most_ms);
    if (took >= 0) return took;
    for (size_t i = 0; i < sim.shape.nodes && getenv("SIM_LOG"); i++) print_error("%s\n", buf_text(&node(i)->file));
    fail_msg("seed %" PRIu64 ": %s", seed, sim_disagreement());
    return took;
}

static void await_agreement(void) { await_agreement_within(PATIENCE); }

static void start(size_t nodes, size_t shards, int64_t validity_factor) {
    sim_start((sim_shape){nodes, shards, T, validity_factor, 0}, seed);
    await_agreement();
    sim.writes_flow = true;
    sim_run(500);
}

static void fail_over(sim_node *n, handover_kind kind) {
    n->took_over = kind == HANDOVER_TAKEOVER;
    cluster_start_handover(sim_enter(n), kind);
    sim_settle(n);
}

static void strangers_that_meet_in_a_chain_all_come_to_know_each_other(void) {
    sim_start((sim_shape){12, 0, T, 10, 0}, seed);
    for (size_t i = 1; i < 12; i++) {
        node_address address = sim_address(node(i));
        cluster_meet(sim_enter(node(i - 1)), &address);
    }
    await_agreement();
}

static void a_dead_master_is_replaced_by_its_furthest_replica_and_returns_as_one(void) {
    start(9, 3, 10);
    node(3)->lags = true;
    sim_run(500);
    sim_crash(node(0), seed % 2);
    /* Half a timeout until the next ping, one until suspicion, and the candidate's wait. */
    await_agreement_within(T / 2 + T + 1600);
    assert_ptr_equal(sim_owner(0), node(6));
    assert_ptr_equal(node(3)->source, node(6));
    sim_boot(node(0));
    await_agreement();
    assert_ptr_equal(node(0)->source, node(6));
}

static void two_masters_that_die_together_are_both_replaced(void) {
    start(10, 5, 10);
    sim_crash(node(0), false);
    sim_crash(node(1), false);
    await_agreement();
    assert_true(is_master(node(5)) && is_master(node(6)));
}

static void a_master_in_a_minority_stops_and_loses_what_it_took_meanwhile(void) {
    start(6, 3, 10);
    sim_isolate(node(0));
    sim_run(4 * T);
    assert_false(node(0)->view->is_up);
    assert_true(is_master(node(3)));
    sim_heal();
    await_agreement();
    assert_ptr_equal(node(0)->source, node(3));
    assert_true(sim_lost_writes(0) > 0);
}

static void without_a_majority_only_a_takeover_promotes(void) {
    start(6, 3, 10);
    sim.has_unvoted_epochs = true;
    sim_crash(node(0), false);
    sim_crash(node(1), false);
    fail_over(node(3), HANDOVER_FORCE);
    sim_run(5 * T);
    assert_false(is_master(node(3)) || is_master(node(4)));
    fail_over(node(3), HANDOVER_TAKEOVER);
    fail_over(node(4), HANDOVER_TAKEOVER);
    await_agreement();
}

static void a_replica_with_old_data_stands_only_when_forced(void) {
    start(6, 3, 1);
    sim_cut(node(0), node(3));
    sim_run(10000 + 2 * T);
    sim_crash(node(0), false);
    sim_run(5 * T);
    assert_false(is_master(node(3)));
    fail_over(node(3), HANDOVER_FORCE);
    await_agreement();
}

static void a_manual_failover_loses_nothing_either_way(void) {
    start(9, 3, 10);
    sim.most_delay = 1 + (int64_t)random_below(100);
    for (size_t round = 0; round < 4; round++) {
        sim_node *successor = node(round % 2 ? 0 : 3);
        fail_over(successor, HANDOVER_PLAIN);
        sim_run(round % 2 ? 2 * T + 500 : 1500);
        assert_ptr_equal(sim_owner(0), successor);
        await_agreement();
        assert_int_equal(sim_lost_writes(0), 0);
    }
}

static void a_manual_failover_to_a_lagging_replica_is_given_up(void) {
    start(6, 3, 10);
    node(3)->lags = true;
    sim_run(100);
    fail_over(node(3), HANDOVER_PLAIN);
    sim_run(4900);
    assert_true(node(0)->view->handover.paused);
    sim_run(300);
    assert_false(node(0)->view->handover.paused || is_master(node(3)));
}

static void a_manual_failover_that_the_master_sleeps_through_spares_the_wait(void) {
    start(10, 5, 10);
    sim_run((int64_t)random_below(T));
    node(0)->stalled_until = sim.now + 5 * T;
    fail_over(node(5), HANDOVER_PLAIN);
    sim_run(T / 2 + T + 250);
    assert_true(is_master(node(5)));
    sim_heal();
    await_agreement();
}

static void a_manual_failover_pauses_nobody_until_the_replica_is_linked(void) {
    start(6, 3, 10);
    node(3)->cannot_link = true;
    sim_run(100);
    fail_over(node(3), HANDOVER_PLAIN);
    sim_run(1000);
    assert_false(node(0)->view->handover.paused);
    sim_heal();
    sim_run(1000);
    assert_ptr_equal(sim_owner(0), node(3));
    assert_int_equal(sim_lost_writes(0), 0);
}

static void a_manual_failover_may_follow_a_change_of_master_at_once(void) {
    start(7, 3, 10);
    cluster_follow(sim_enter(node(6)), sim_seen_by(node(6), node(2)));
    sim_settle(node(6));
    cluster_follow(sim_enter(node(6)), sim_seen_by(node(6), node(1)));
    fail_over(node(6), HANDOVER_PLAIN);
    sim_run(1000);
    assert_ptr_equal(sim_owner(sim_home_slot(1)), node(6));
}

static void a_replica_that_had_failed_is_trusted_once_it_is_promoted(void) {
    start(9, 3, 10);
    sim.has_unvoted_epochs = true;
    sim_crash(node(3), false);
    sim_run(T + 500);
    assert_true(sim_seen_by(node(1), node(3))->flags & NODE_FAILED);
    sim_boot(node(3));
    fail_over(node(3), HANDOVER_TAKEOVER);
    await_agreement_within(500);
    assert_ptr_equal(sim_owner(0), node(3));
}

static void a_successor_that_dies_before_it_has_fed_anyone_is_replaced(void) {
    start(9, 3, 10);
    node(0)->cannot_link = node(6)->cannot_link = true;
    fail_over(node(3), HANDOVER_FORCE);
    sim_run(500);
    assert_ptr_equal(node(6)->source, node(3));
    sim_crash(node(3), false);
    await_agreement();
    assert_ptr_equal(sim_owner(0), node(6));
}

static void a_replica_with_another_shards_data_does_not_stand(void) {
    start(7, 3, 10);
    sim_crash(node(4), false);
    node(6)->cannot_link = true;
    cluster_follow(sim_enter(node(6)), sim_seen_by(node(6), node(1)));
    sim_run(500);
    sim_crash(node(1), false);
    sim_run(3 * T);
    assert_false(is_master(node(6)));
}

static void a_spare_replica_moves_to_an_orphan(void) {
    start(8, 3, 10);
    sim_crash(node(5), false);
    sim_run(2 * T + 6000);
    await_agreement();
    for (size_t i = 0; i < 3; i++) assert_true(node_count_replicas(node(i)->view->myself, NODE_FAILED) > 0);
}

static void assign(sim_node *at, unsigned slot, const sim_node *owner) {
    cluster_assign_slot(sim_enter(at), slot, sim_seen_by(at, owner), false);
    sim_settle(at);
}

static void move_slot(unsigned slot, sim_node *from, sim_node *to) {
    sim.has_unvoted_epochs = true;
    cluster_open_slot(sim_enter(to), slot, sim_seen_by(to, from), true);
    cluster_open_slot(sim_enter(from), slot, sim_seen_by(from, to), false);
    assign(to, slot, to);
    assign(from, slot, to);
}

static void a_moved_slot_stays_moved_when_its_old_owner_gets_a_higher_epoch(void) {
    start(3, 3, 10);
    sim_cut(node(1), node(2));
    move_slot(100, node(0), node(1));
    sim_run(300);
    assert_true(cluster_bump_epoch(sim_enter(node(0))));
    sim_run(T);
    sim_heal();
    await_agreement();
    assert_ptr_equal(sim_owner(100), node(1));
}

/* Its first owner must know the epoch under which others have seen it go, or it takes no higher one. */
static void a_slot_can_be_moved_back_at_once(void) {
    start(3, 3, 10);
    sim.most_delay = 2;
    cluster_bump_epoch(sim_enter(node(0)));
    sim_run(T);
    cluster_announce(sim_enter(node(1)), 0);
    sim_settle(node(1));
    move_slot(100, node(0), node(1));
    packet heartbeat = cluster_new_bulletin(sim_enter(node(1)));
    cluster_send(node(1)->view, sim_seen_by(node(1), node(2))->link, &heartbeat);
    sim_run(10);
    move_slot(100, node(1), node(0));
    cluster_announce(sim_enter(node(0)), 0);
    sim_run(T);
    await_agreement();
    assert_ptr_equal(sim_owner(100), node(0));
}

static void a_forgotten_node_stays_out_for_a_minute(void) {
    start(4, 3, 10);
    cluster_forget(sim_enter(node(1)), sim_seen_by(node(1), node(3)));
    sim_run(59000);
    assert_null(sim_seen_by(node(1), node(3)));
    await_agreement();
}

static void split_in_two(void) {
    uint64_t sides = random_next();
    for (size_t a = 0; a < sim.shape.nodes; a++) {
        for (size_t b = 0; b < sim.shape.nodes; b++) {
            if ((sides >> a ^ sides >> b) & 1) sim_cut(node(a), node(b));
        }
    }
}

static void make_trouble(bool takeovers) {
    sim_node *n = any_node();
    bool takes_commands = n->view && n->stalled_until <= sim.now && n->view->myself->master;
    switch (random_below(11)) {
    case 0: split_in_two(); break;
    case 1: sim_isolate(n); break;
    case 2: sim_cut(n, any_node()); break;
    case 3: n->stalled_until = sim.now + (int64_t)random_below(3 * T); break;
    case 4: sim.most_delay = random_below(2) ? 2 : 1 + (int64_t)random_below(T / 2); break;
    case 5:
        if (n->view) sim_crash(n, random_below(2));
        if (model.count && random_below(2)) model_wipe((int)n->index);
        break;
    case 6:
        if (takes_commands) fail_over(n, (handover_kind)random_below(takeovers ? 3 : 2));
        break;
    case 7:
    case 8: sim_heal(); break;
    default:
        for (size_t i = 0; i < sim.shape.nodes; i++) {
            if (!node(i)->view && random_below(3)) sim_boot(node(i));
        }
    }
}

static void make_chaos_and_heal(bool takeovers) {
    sim.has_unvoted_epochs = takeovers;
    for (int round = 0; round < 30; round++) {
        make_trouble(takeovers);
        sim_run((int64_t)random_below(2 * T));
    }
    sim_heal();
    sim.most_delay = 2;
    for (size_t i = 0; i < sim.shape.nodes; i++) {
        if (!node(i)->view) sim_boot(node(i));
    }
}

static void ride_out_chaos(bool takeovers) {
    size_t shards = 3 + random_below(3);
    start(shards * 2 + random_below(shards + 1), shards, random_below(2) ? 10 : 0);
    make_chaos_and_heal(takeovers);
    await_agreement();
    for (size_t i = 0; i < sim.shape.nodes; i++) {
        view_check(node(i)->view);
        view_check_file(node(i)->view);
    }
}

static void a_slot_has_one_owner_per_epoch_and_all_agree_after_chaos(void) { ride_out_chaos(false); }
static void all_agree_after_chaos_with_takeovers(void) { ride_out_chaos(true); }

static int owner_of_shard(size_t shard) { return (int)sim_owner(sim_home_slot(shard))->index; }

static bool all_shards_confirm(void) {
    bool all = all_agree();
    for (size_t shard = 0; all && shard < sim.shape.shards; shard++) all = model_confirms(owner_of_shard(shard));
    return all;
}

static void start_confirming(int64_t replicas) {
    sim_start((sim_shape){3 * (2 * (size_t)replicas + 1), 3, T, seed % 3 ? 10 : 0, replicas}, seed);
    await_agreement();
    sim_run(1000);
}

static void chaos_loses_no_confirmed_write_and_writes_go_on(void) {
    start_confirming(1 + (int64_t)(seed % 2));
    make_chaos_and_heal(false);
    if (sim_run_until(all_shards_confirm, PATIENCE) < 0) fail_msg("seed %" PRIu64 ": writes do not go on", seed);
    for (size_t shard = 0; shard < sim.shape.shards; shard++) {
        if (model_lost_writes(owner_of_shard(shard))) fail_msg("seed %" PRIu64 ": confirmed writes are lost", seed);
        assert_true(model_kept_writes(owner_of_shard(shard)) > 0);
    }
}

static void a_stale_replica_waits_for_the_fence_unless_it_takes_over(void) {
    start_confirming(1);
    sim_cut(node(0), node(3));
    sim_run(500);
    sim_isolate(node(6));
    sim_crash(node(0), false);
    sim_run(5 * T);
    assert_int_equal(node(3)->view->election.phase, ELECTION_FENCING);
    sim.has_unvoted_epochs = true;
    fail_over(node(3), HANDOVER_TAKEOVER);
    assert_true(model_lost_writes(owner_of_shard(0)) > 0);
}

typedef struct {
    void (*play)(void);
} scenario;

static void play_with_each_seed(void **state) {
    uint64_t first = from_environment("SIM_FIRST_SEED", 1);
    for (seed = first; seed < first + from_environment("SIM_SEEDS", 2); seed++) {
        ((const scenario *)*state)->play();
        sim_end();
    }
}

static bool slot_0_is_served_again(void) { return sim_owner(0) != NULL; }

static void a_big_cluster_fails_over_with_the_default_timeout(void **state) {
    (void)state;
    enum { DEFAULT_TIMEOUT = 15000, MEASURED_SECONDS = 15 };
    size_t nodes = from_environment("SIM_NODES", 20);
    sim_start((sim_shape){nodes, nodes / 2, DEFAULT_TIMEOUT, 10, 0}, seed = 1);
    sim_run(DEFAULT_TIMEOUT);
    await_agreement();
    sim.bytes_sent = sim.messages_sent = 0;
    sim_run(MEASURED_SECONDS * 1000);
    double node_seconds = (double)nodes * MEASURED_SECONDS;
    double messages = (double)sim.messages_sent / node_seconds, bytes = (double)sim.bytes_sent / node_seconds;
    sim_crash(node(0), false);
    int64_t replaced = sim_run_until(slot_0_is_served_again, 2 * DEFAULT_TIMEOUT);
    assert_in_range(replaced, DEFAULT_TIMEOUT, DEFAULT_TIMEOUT + 2000);
    int64_t known = replaced + await_agreement_within(1000);
    print_message("# %zu nodes each send %.1f messages and %.0f kB a second. A killed master is replaced after %" PRId64
                  " ms, and all are up again after %" PRId64 " ms.\n",
                  nodes, messages, bytes / 1000, replaced, known);
    sim_end();
}

#define SCENARIO(play)                                                                                                 \
    {                                                                                                                  \
#play, play_with_each_seed, NULL, NULL, &(scenario) { play }                                                   \
    }

int main(void) {
    const struct CMUnitTest tests[] = {
        SCENARIO(strangers_that_meet_in_a_chain_all_come_to_know_each_other),
        SCENARIO(a_dead_master_is_replaced_by_its_furthest_replica_and_returns_as_one),
        SCENARIO(two_masters_that_die_together_are_both_replaced),
        SCENARIO(a_master_in_a_minority_stops_and_loses_what_it_took_meanwhile),
        SCENARIO(without_a_majority_only_a_takeover_promotes),
        SCENARIO(a_replica_with_old_data_stands_only_when_forced),
        SCENARIO(a_manual_failover_loses_nothing_either_way),
        SCENARIO(a_manual_failover_to_a_lagging_replica_is_given_up),
        SCENARIO(a_manual_failover_that_the_master_sleeps_through_spares_the_wait),
        SCENARIO(a_manual_failover_pauses_nobody_until_the_replica_is_linked),
        SCENARIO(a_manual_failover_may_follow_a_change_of_master_at_once),
        SCENARIO(a_replica_that_had_failed_is_trusted_once_it_is_promoted),
        SCENARIO(a_successor_that_dies_before_it_has_fed_anyone_is_replaced),
        SCENARIO(a_replica_with_another_shards_data_does_not_stand),
        SCENARIO(a_spare_replica_moves_to_an_orphan),
        SCENARIO(a_moved_slot_stays_moved_when_its_old_owner_gets_a_higher_epoch),
        SCENARIO(a_slot_can_be_moved_back_at_once),
        SCENARIO(a_forgotten_node_stays_out_for_a_minute),
        SCENARIO(a_slot_has_one_owner_per_epoch_and_all_agree_after_chaos),
        SCENARIO(all_agree_after_chaos_with_takeovers),
        SCENARIO(chaos_loses_no_confirmed_write_and_writes_go_on),
        SCENARIO(a_stale_replica_waits_for_the_fence_unless_it_takes_over),
        cmocka_unit_test(a_big_cluster_fails_over_with_the_default_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
