#include "cluster/core/election.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/log.h"
#include "base/random.h"
#include "cluster/core/claims.h"
#include "cluster/core/send.h"

enum { LEAST_WAIT_MS = 500, RANDOM_WAIT_MS = 500, WAIT_PER_RANK_MS = 1000, LEAST_POLL_MS = 2000, HANDOVER_MS = 5000 };
enum { FENCING_POLLS = 10, RESIGNING_GAP_MS = 250 };

/* For how long votes count. */
static int64_t poll_ms(const cluster *c) { return max_i64(2 * c->options.node_timeout, LEAST_POLL_MS); }

/* The next try may begin at `retry_at`, or at once if that is 0. */
static void leave_race(cluster *c, int64_t retry_at) {
    c->election = (cluster_election){.phase = retry_at ? ELECTION_LOST : ELECTION_NONE, .due = retry_at};
}

void cluster_end_failovers(cluster *c) {
    leave_race(c, 0);
    c->handover = (cluster_handover){0};
}

static void replace_master(cluster *c) {
    slot_set slots = c->shard_slots;
    cluster_make_master(c, c->myself);
    slot_set_each (slot, &slots) cluster_set_owner(c, slot, c->myself);
    cluster_end_failovers(c);
    c->announced_at = c->announce_at = 0;
    cluster_announce(c, 0);
}

static bool is_fresh(cluster *c) {
    const cluster_options *o = &c->options;
    if (!o->validity_factor || c->host->replication(c).must_fence) return true;
    int64_t heard_at = max_i64(c->host->replication(c).heard_at, c->earlier_heard_at);
    int64_t allowed = saturating_add(o->replication_ping_ms, saturating_mul(o->node_timeout, o->validity_factor));
    return heard_at && c->now - heard_at - o->node_timeout <= allowed;
}

static bool may_stand(cluster *c) {
    const cluster_node *master = c->myself->master;
    if (!master || !(c->handover.may_stand || (master->flags & NODE_FAILED)) || cluster_claims_nothing(c)) return false;
    if (c->handover.may_stand) return true;
    const char *obstacle = NULL;
    if (c->options.no_failover) obstacle = "cluster-replica-no-failover is on";
    if (!obstacle && c->host->replication(c).is_unfit) obstacle = "this replica lacks writes, or cannot store them";
    if (!obstacle && !is_fresh(c)) obstacle = "the data is too old for cluster-replica-validity-factor";
    if (obstacle && obstacle != c->obstacle) log_warning("Currently unable to failover: %s", obstacle);
    c->obstacle = obstacle;
    return !obstacle;
}

/* How many replicas that could stand have more of the master's stream. */
static unsigned rank_of_myself(cluster *c) {
    uint64_t offset = c->host->replication(c).offset;
    unsigned rank = 0;
    node_each_replica (sibling, c->myself->master) {
        if (!(sibling->flags & (NODE_MYSELF | NODE_NO_FAILOVER | NODE_FAILED))) rank += sibling->offset > offset;
    }
    return rank;
}

static void enter_race(cluster *c) {
    unsigned rank = rank_of_myself(c);
    int64_t wait = LEAST_WAIT_MS + (int64_t)random_below(RANDOM_WAIT_MS) + (int64_t)rank * WAIT_PER_RANK_MS;
    if (c->handover.until) wait = 0;
    c->election = (cluster_election){.phase = ELECTION_WAITING, .due = c->now + wait, .rank = rank};
    packet our_offset = cluster_new_bulletin(c);
    cluster_send_to_shard(c, &our_offset);
    log_notice("Start of election delayed for %" PRId64 " milliseconds (rank #%u, offset %" PRIu64 ").", wait, rank,
               our_offset.offset);
}

static bool wait_is_over(cluster *c) {
    cluster_election *e = &c->election;
    if (c->handover.until) return true;
    for (unsigned rank = rank_of_myself(c); e->rank < rank; e->rank++) e->due += WAIT_PER_RANK_MS;
    return c->now >= e->due;
}

/* With no wait, our request could overtake the news that the master has failed, and be refused. */
static void repeat_failure(cluster *c) {
    packet p = cluster_new_packet(c, PACKET_FAIL);
    p.subject = c->myself->master->id;
    cluster_send_to_all(c, &p);
}

static void ask_for_votes(cluster *c) {
    if (c->handover.until && !c->handover.may_stand) repeat_failure(c);
    c->current_epoch = cluster_next_epoch(c);
    c->election = (cluster_election){.phase = ELECTION_ASKING, .due = c->now + poll_ms(c), .epoch = c->current_epoch};
    cluster_changed(c, SAVE_BEFORE_SENDING);
    log_notice("Starting a failover election for epoch %" PRIu64 ".", c->current_epoch);
    packet request = cluster_new_packet(c, PACKET_VOTE_REQUEST);
    if (c->handover.may_stand) request.flags |= PACKET_FORCED;
    cluster_send_to_all(c, &request);
}

static void win(cluster *c) {
    log_notice("Failover election won: I'm the new master, with configEpoch %" PRIu64 ".", c->election.epoch);
    cluster_set_config_epoch(c, c->election.epoch);
    replace_master(c);
}

void cluster_end_fencing(cluster *c, bool is_promoted) {
    if (c->election.phase != ELECTION_FENCING) return;
    c->unsettled = true;
    if (is_promoted) {
        win(c);
    } else {
        leave_race(c, c->now + LEAST_WAIT_MS);
    }
}

static void advance_election(cluster *c) {
    cluster_election *e = &c->election;
    if (e->phase == ELECTION_ASKING && c->now > e->due) {
        log_notice("Failover attempt expired, with %u of %u votes.", e->votes, cluster_majority(c));
        leave_race(c, e->due + poll_ms(c));
    }
    if (e->phase == ELECTION_LOST && c->now <= e->due) return;
    if (!may_stand(c)) {
        if (e->phase != ELECTION_NONE) leave_race(c, 0);
        return;
    }
    if (e->phase == ELECTION_NONE || e->phase == ELECTION_LOST) enter_race(c);
    if (e->phase == ELECTION_WAITING && wait_is_over(c)) ask_for_votes(c);
    if (e->phase != ELECTION_ASKING || e->votes < cluster_majority(c)) return;
    if (c->host->replication(c).must_fence) {
        log_notice("Elected for epoch %" PRIu64 ". Fencing the shard before taking over.", e->epoch);
        e->phase = ELECTION_FENCING;
        e->due = saturating_add(c->now, FENCING_POLLS * poll_ms(c));
    } else {
        win(c);
    }
}

void cluster_hear_vote(cluster *c, cluster_node *sender, const packet *p) {
    cluster_election *e = &c->election;
    if (e->phase != ELECTION_ASKING || !node_is_voter(sender) || p->current_epoch < e->epoch) return;
    if (sender->voted_for_us == e->epoch) return;
    sender->voted_for_us = e->epoch;
    e->votes++;
    c->unsettled = true;
}

/* When two masters fail together, their replicas may ask in one epoch. The loser need not sit out its poll. */
void cluster_election_hear_epoch(cluster *c, uint64_t epoch) {
    if (c->election.phase != ELECTION_ASKING || epoch != c->election.epoch) return;
    leave_race(c, 0);
    c->unsettled = true;
}

static const char *reason_to_refuse(const cluster *c, const cluster_node *candidate, const packet *p) {
    const cluster_node *master = candidate->master;
    if (p->current_epoch < c->current_epoch) return "its epoch is outdated";
    if (c->last_vote_epoch >= c->current_epoch) return "already voted in this epoch";
    if (!master) return "it is not known as a replica";
    if (!(master->flags & NODE_FAILED) && !(p->flags & PACKET_FORCED)) return "its master is up";
    if (master->deposed_at && c->now - master->deposed_at < 2 * c->options.node_timeout) {
        return "voted about this master a moment ago";
    }
    return cluster_newer_owner(c, p->slots, p->config_epoch) ? "one of its slots has a newer owner" : NULL;
}

void cluster_hear_vote_request(cluster *c, cluster_link *link, cluster_node *sender, const packet *p) {
    if (!node_is_voter(c->myself)) return;
    const char *refusal = reason_to_refuse(c, sender, p);
    if (refusal) {
        log_notice("Failover auth denied to %s: %s", sender->id.text, refusal);
        return;
    }
    c->last_vote_epoch = c->current_epoch;
    sender->master->deposed_at = c->now;
    cluster_changed(c, SAVE_BEFORE_SENDING);
    packet vote = cluster_new_packet(c, PACKET_VOTE);
    cluster_send(c, sender->link ? sender->link : link, &vote);
    log_notice("Failover auth granted to %s for epoch %" PRIu64, sender->id.text, c->current_epoch);
}

void cluster_start_handover(cluster *c, handover_kind kind) {
    /* A request that is repeated must not throw away the votes that are on their way: none would be given again. */
    if (!c->handover.may_stand || kind == HANDOVER_TAKEOVER) cluster_end_failovers(c);
    c->unsettled = true;
    if (kind == HANDOVER_TAKEOVER) {
        log_notice("Taking over the master (user request). Writes that have not arrived here are lost.");
        cluster_bump_epoch(c);
        replace_master(c);
    } else if (kind == HANDOVER_FORCE) {
        log_notice("Forced failover user request accepted.");
        c->handover = (cluster_handover){.until = c->now + HANDOVER_MS, .may_stand = true};
    } else if (!c->handover.may_stand) {
        log_notice("Manual failover user request accepted.");
        c->handover.until = c->now + HANDOVER_MS;
    }
}

void cluster_hear_handover_request(cluster *c, cluster_node *sender) {
    if (sender->master != c->myself || !node_is_master(c->myself)) return;
    log_notice("Manual failover requested by replica %s.", sender->id.text);
    c->handover.until = c->now + HANDOVER_MS;
    c->handover.successor = sender;
    c->unsettled = true;
}

void cluster_hear_pause(cluster *c, const cluster_node *sender, const packet *p) {
    if (!c->handover.has_asked || sender != c->myself->master || !(p->flags & PACKET_PAUSED)) return;
    c->handover.knows_offset = true;
    c->handover.master_offset = p->offset;
}

/* A paused master serves no PSYNC, and one that has yet to hear of our role would not pause. */
static void ask_for_pause_if_ready(cluster *c) {
    const cluster_node *master = c->myself->master;
    cluster_replication ours = c->host->replication(c);
    if (!master || !node_is_connected(master) || !ours.linked || ours.is_unfit || c->announce_at) return;
    c->handover.has_asked = true;
    packet request = cluster_new_packet(c, PACKET_HANDOVER);
    cluster_send(c, master->link, &request);
}

static void advance_handover(cluster *c) {
    cluster_handover *h = &c->handover;
    if (c->now > h->until) {
        log_warning("Manual failover timed out.");
        /* The master takes writes again, so a vote that comes late must not count. */
        if (h->may_stand) leave_race(c, 0);
        *h = (cluster_handover){0};
    } else if (h->successor && !h->paused) {
        h->paused = true;
        cluster_ping(c, h->successor);
    } else if (!h->has_asked && !h->may_stand) {
        ask_for_pause_if_ready(c);
    } else if (h->knows_offset && !h->may_stand) {
        cluster_replication ours = c->host->replication(c);
        h->may_stand = ours.linked && !ours.is_unfit && ours.offset == h->master_offset;
        if (!h->may_stand) return;
        log_notice("All master replication stream processed, manual failover can start.");
        leave_race(c, 0);
    }
}

void cluster_advance_failovers(cluster *c) {
    if (c->handover.until) advance_handover(c);
    advance_election(c);
}

/* It stays on the bus, to hear of its successor. */
static void resign_if_stalled(cluster *c) {
    if (!node_is_voter(c->myself) || !c->host->replication(c).is_stalled) {
        c->resign_at = 0;
    } else if (!c->resign_at) {
        c->resign_at = c->now + c->options.node_timeout;
    } else if (c->now >= c->resign_at) {
        c->resign_at = c->now + RESIGNING_GAP_MS;
        packet p = cluster_new_packet(c, PACKET_FAIL);
        p.subject = c->myself->id;
        cluster_send_to_all(c, &p);
    }
}

void cluster_tick_failovers(cluster *c) {
    resign_if_stalled(c);
    if (c->handover.paused) cluster_ping(c, c->handover.successor);
}
