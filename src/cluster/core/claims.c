#include "cluster/core/claims.h"

#include <inttypes.h>

#include "base/log.h"
#include "cluster/core/election.h"
#include "cluster/core/send.h"

enum { LAST_SLOT_DELAY_MS = 250, ORPHAN_DELAY_MS = 5000 };

static void raise_current_epoch(cluster *c, uint64_t epoch) {
    if (epoch <= c->current_epoch) return;
    c->current_epoch = epoch;
    cluster_changed(c, SAVE_SOON);
}

static void raise_config_epoch(cluster *c, cluster_node *n, uint64_t epoch) {
    raise_current_epoch(c, epoch);
    if (epoch <= n->config_epoch) return;
    n->config_epoch = epoch;
    cluster_changed(c, SAVE_SOON);
}

void cluster_set_config_epoch(cluster *c, uint64_t epoch) {
    raise_config_epoch(c, c->myself, epoch);
    cluster_changed(c, SAVE_BEFORE_SENDING);
}

void cluster_hear_epochs(cluster *c, cluster_node *sender, const packet *p) {
    raise_current_epoch(c, p->current_epoch);
    /* A replica sends its master's epoch, which must not come to guard slots that we still list as its own. */
    if (!p->master.text[0] || !node_is_voter(sender)) raise_config_epoch(c, sender, p->config_epoch);
    sender->offset = p->offset;
    sender->heard_at = c->now;
}

bool cluster_bump_epoch(cluster *c) {
    if (c->myself->config_epoch && c->myself->config_epoch == c->current_epoch) return false;
    cluster_set_config_epoch(c, cluster_next_epoch(c));
    /* A node that has not heard of it would take a slot from us under no higher epoch, and be told to give it back. */
    cluster_hasten_announcement(c);
    cluster_announce(c, 0);
    log_notice("New configEpoch set to %" PRIu64, c->current_epoch);
    return true;
}

void cluster_follow(cluster *c, cluster_node *master) {
    if (c->myself->master == master) return;
    cluster_end_failovers(c);
    c->earlier_heard_at = 0;
    cluster_make_replica(c, c->myself, master);
    cluster_announce(c, 0);
}

/* Our data is no older for the change, so we may stand even if the successor dies before it has fed us. */
static void follow_successor(cluster *c, cluster_node *successor) {
    int64_t heard_at = c->myself->master ? max_i64(c->host->replication(c).heard_at, c->earlier_heard_at) : 0;
    cluster_follow(c, successor);
    c->earlier_heard_at = heard_at;
}

void cluster_assign_slot(cluster *c, unsigned slot, cluster_node *n, bool has_keys) {
    cluster_node *before = c->owner[slot];
    bool ends_import = n == c->myself && cluster_is_importing(c, slot);
    if (ends_import || (cluster_migrating_to(c, slot) && !has_keys)) cluster_open_slot(c, slot, NULL, false);
    cluster_set_owner(c, slot, n);
    if (ends_import) cluster_bump_epoch(c);
    /* A stock source that hears of its last slot before its own SETSLOT turns replica, and then refuses that. */
    if (n == c->myself) cluster_announce(c, before && !before->slot_count ? LAST_SLOT_DELAY_MS : 0);
}

cluster_node *cluster_newer_owner(const cluster *c, const slot_set *slots, uint64_t epoch) {
    slot_set_each (slot, slots) {
        cluster_node *owner = c->owner[slot];
        if (owner && owner->config_epoch > epoch && !slot_set_has(&c->disclaimed, slot)) return owner;
    }
    return NULL;
}

static bool claim_wins(const cluster *c, unsigned slot, uint64_t epoch) {
    const cluster_node *owner = c->owner[slot];
    if (cluster_is_importing(c, slot)) return false;
    return !owner || owner->config_epoch < epoch || slot_set_has(&c->disclaimed, slot);
}

/* Returns how many of the slots are the claimant's afterwards. */
static unsigned hear_claim(cluster *c, cluster_node *claimant, const slot_set *slots, uint64_t epoch, bool was_ours) {
    cluster_node *me = c->myself, *leader = node_leader(me);
    unsigned claimed = 0, held = 0, lost = 0, given = 0;
    slot_set_each (slot, slots) {
        claimed++;
        if (c->owner[slot] != claimant && claim_wins(c, slot, epoch)) {
            lost += c->owner[slot] == leader;
            if (c->owner[slot] == me) {
                given += cluster_migrating_to(c, slot) == claimant;
                slot_set_put(&c->lost_slots, slot, true);
                c->has_lost_slots = true;
            }
            cluster_set_owner(c, slot, claimant);
        }
        held += c->owner[slot] == claimant;
    }
    /* A master that was giving its last slots away stays one, just as if its own SETSLOT had come first. */
    if (!lost || given == lost) return held;
    bool was_replaced = was_ours || lost == claimed;
    if (cluster_claims_nothing(c) && (was_replaced || c->options.allows_migration)) {
        log_notice("Configuration change detected. Reconfiguring myself as a replica of %s", claimant->id.text);
        (was_ours ? follow_successor : cluster_follow)(c, claimant);
    }
    return held;
}

static unsigned hear_master(cluster *c, cluster_node *n, const slot_set *slots, uint64_t epoch) {
    bool was_ours = n->master == node_leader(c->myself);
    cluster_make_master(c, n);
    raise_config_epoch(c, n, epoch);
    n->claimed_at = c->now;
    cluster_election_hear_epoch(c, epoch);
    return hear_claim(c, n, slots, epoch, was_ours);
}

void cluster_hear_update(cluster *c, const packet *p) {
    cluster_node *n = cluster_find(c, node_id_slice(&p->subject));
    if (!n || (n->flags & (NODE_MYSELF | NODE_HANDSHAKE)) || p->subject_epoch <= n->config_epoch) return;
    hear_master(c, n, p->subject_slots, p->subject_epoch);
}

/* Otherwise a slot that has moved would stay with its old owner here if that one's epoch rose again, and our UPDATE
 * would make the new owner delete its keys. */
static void note_disclaimed(cluster *c, const cluster_node *n, const slot_set *claimed, unsigned held) {
    slot_set_each (slot, &c->disclaimed) {
        if (c->owner[slot] == n && slot_set_has(claimed, slot)) cluster_set_disclaimed(c, slot, false);
    }
    for (unsigned slot = 0; slot < SLOT_COUNT && held < n->slot_count; slot++) {
        if (c->owner[slot] != n || slot_set_has(claimed, slot)) continue;
        cluster_set_disclaimed(c, slot, true);
        held++;
    }
}

static void settle_epoch_collision(cluster *c, const cluster_node *other) {
    const cluster_node *me = c->myself;
    if (!node_is_master(me) || me->config_epoch != other->config_epoch) return;
    if (node_id_compare(&me->id, &other->id) > 0) return;
    cluster_set_config_epoch(c, cluster_next_epoch(c));
    log_verbose("configEpoch collision with node %s. configEpoch set to %" PRIu64, other->id.text, me->config_epoch);
}

/* Returns false for a message that was overtaken by its sender's promotion: two connections keep no common order. */
static bool hear_replica(cluster *c, cluster_node *sender, const packet *p) {
    cluster_node *master = cluster_find(c, node_id_slice(&p->master));
    if (master && (master->flags & NODE_HANDSHAKE)) master = NULL;
    if (node_is_voter(sender)) {
        slot_set passed_on;
        cluster_slots_of(c, sender, &passed_on);
        for (size_t i = 0; i < sizeof passed_on.bits; i++) passed_on.bits[i] &= p->slots->bits[i];
        bool same_shard = slot_set_next(&passed_on, 0) < SLOT_COUNT;
        bool just_claimed = c->now - sender->claimed_at <= 2 * c->options.node_timeout;
        if (same_shard && p->config_epoch < sender->config_epoch && just_claimed) return false;
        /* Its successor's own claim may come later, and the slots need not go unserved until then. */
        if (same_shard && master && master != c->myself && p->config_epoch > master->config_epoch) {
            hear_master(c, master, &passed_on, p->config_epoch);
        }
    }
    cluster_make_replica(c, sender, master);
    raise_config_epoch(c, sender, p->config_epoch);
    return true;
}

static void correct_outdated_claim(cluster *c, cluster_node *sender, const packet *p) {
    cluster_node *owner = cluster_newer_owner(c, p->slots, p->config_epoch);
    if (!owner || owner == sender) return;
    slot_set slots;
    cluster_slots_of(c, owner, &slots);
    packet update = cluster_new_packet(c, PACKET_UPDATE);
    update.subject = owner->id;
    update.subject_epoch = owner->config_epoch;
    update.subject_slots = &slots;
    cluster_send(c, sender->link, &update);
}

void cluster_hear_role(cluster *c, cluster_node *sender, const packet *p) {
    if ((sender->flags ^ p->node_flags) & NODE_NO_FAILOVER) {
        sender->flags ^= NODE_NO_FAILOVER;
        cluster_changed(c, SAVE_SOON);
    }
    if (p->master.text[0]) {
        if (hear_replica(c, sender, p)) correct_outdated_claim(c, sender, p);
        return;
    }
    unsigned held = hear_master(c, sender, p->slots, p->config_epoch);
    correct_outdated_claim(c, sender, p);
    if (p->config_epoch < sender->config_epoch) return;
    note_disclaimed(c, sender, p->slots, held);
    settle_epoch_collision(c, sender);
}

void cluster_follow_chain(cluster *c) {
    cluster_node *top = c->myself->master;
    for (size_t steps = 0; top && top->master && steps < c->node_count; steps++) top = top->master;
    if (!top || top == c->myself->master || !node_is_master(top)) return;
    log_notice("My master has become a replica. Following %s", top->id.text);
    cluster_follow(c, top);
}

static bool is_orphan(const cluster_node *n) {
    return node_is_voter(n) && (n->flags & (NODE_FAILED | NODE_WANTS_REPLICA)) == NODE_WANTS_REPLICA &&
           !node_count_replicas(n, NODE_FAILED);
}

/* The one with the lowest ID under the masters that have most, so that all replicas come to the same choice. */
static const cluster_node *spare_replica(const cluster *c) {
    const cluster_node *spare = NULL;
    unsigned most = 2;
    cluster_each_node (n, c) {
        unsigned count = node_count_replicas(n, NODE_FAILED);
        if (count < most || !node_is_master(n)) continue;
        if (count > most) spare = NULL;
        most = count;
        node_each_replica (replica, n) {
            if (replica->flags & NODE_FAILED) continue;
            if (!spare || node_id_compare(&replica->id, &spare->id) < 0) spare = replica;
        }
    }
    return spare;
}

void cluster_tick_replica_migration(cluster *c) {
    cluster_node *master = c->myself->master, *target = NULL;
    if (!master) return;
    cluster_each_node (n, c) {
        if (!is_orphan(n)) {
            n->orphaned_at = 0;
        } else if (!n->orphaned_at) {
            n->orphaned_at = c->now;
        } else if (!target && c->now - n->orphaned_at > ORPHAN_DELAY_MS) {
            target = n;
        }
    }
    if (!target || !c->is_up || !c->options.allows_migration || (master->flags & NODE_DOUBTED)) return;
    if (node_count_replicas(master, NODE_DOUBTED) <= c->options.migration_barrier) return;
    if (c->handover.until || spare_replica(c) != c->myself) return;
    log_notice("Migrating to orphaned master %s", target->id.text);
    cluster_follow(c, target);
}
