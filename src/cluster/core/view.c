#include "cluster/core/view.h"

#include "base/mem.h"

/* About 35 years, which leaves room to multiply. */
#define LONGEST_TIMEOUT (INT64_C(1) << 40)

static slice id_of(const void *n) { return node_id_slice(&((const cluster_node *)n)->id); }

void cluster_init(cluster *c, const cluster_host *host, int64_t now) {
    c->host = host;
    c->now = c->started_at = c->ticked_at = now;
    c->by_id = TABLE_OF(id_of);
}

static void free_node(void *item) {
    cluster_node *n = item;
    mem_free(n->reports);
    mem_free(n->hostname);
    mem_free(n);
}

void cluster_free(cluster *c) {
    cluster_each_node (n, c) cluster_drop_link(c, n);
    table_clear(&c->by_id, free_node);
    mem_free(c->nodes);
    mem_free(c->bans);
    buf_free(&c->gossip);
    buf_free(&c->extensions);
    buf_free(&c->encoded);
}

void cluster_changed(cluster *c, cluster_saving saving) {
    if (saving > c->unsaved) c->unsaved = saving;
    c->unsettled = true;
}

static void node_changed(cluster *c, const cluster_node *n) {
    cluster_changed(c, n == c->myself ? SAVE_BEFORE_SENDING : SAVE_SOON);
}

void cluster_configure(cluster *c, const cluster_options *options) {
    bool was_announced = c->options.address.ip[0];
    c->options = *options;
    c->options.node_timeout = min_i64(options->node_timeout, LONGEST_TIMEOUT);
    c->options.hostname = NULL;
    cluster_node *me = c->myself;
    if (!me) return;
    node_address address = options->address;
    if (!address.ip[0] && !was_announced) memcpy(address.ip, me->address.ip, sizeof address.ip);
    unsigned flags = (me->flags & ~NODE_NO_FAILOVER) | (options->no_failover ? NODE_NO_FAILOVER : 0);
    bool differs = flags != me->flags || memcmp(&address, &me->address, sizeof address) != 0;
    cluster_changed(c, differs ? SAVE_SOON : SAVED);
    me->address = address;
    me->flags = (uint16_t)flags;
    cluster_set_hostname(me, slice_of(options->hostname ? options->hostname : ""));
}

unsigned node_count_replicas(const cluster_node *n, unsigned without_flags) {
    unsigned count = 0;
    node_each_replica (replica, n) count += !(replica->flags & without_flags);
    return count;
}

cluster_node *cluster_add_node(cluster *c, const node_id *id, unsigned flags) {
    cluster_node *n = mem_zalloc(sizeof *n);
    n->id = *id;
    n->flags = (uint16_t)flags;
    n->created_at = c->now;
    table_add(&c->by_id, n);
    c->nodes = mem_realloc_array(c->nodes, c->node_count + 1, sizeof *c->nodes);
    c->nodes[c->node_count++] = n;
    if (flags & NODE_MYSELF) c->myself = n;
    if (!(flags & NODE_HANDSHAKE)) node_changed(c, n);
    return n;
}

void cluster_rename_node(cluster *c, cluster_node *n, const node_id *id) {
    table_remove(&c->by_id, id_of(n));
    n->id = *id;
    table_add(&c->by_id, n);
    node_changed(c, n);
}

void cluster_drop_link(cluster *c, cluster_node *n) {
    cluster_link *link = n->link;
    if (!link) return;
    n->link = NULL;
    link->dialled = NULL;
    c->host->hang_up(c, link);
}

void cluster_set_hostname(cluster_node *n, slice hostname) {
    if (slice_equal(hostname, slice_of(n->hostname ? n->hostname : ""))) return;
    mem_free(n->hostname);
    n->hostname = hostname.len ? slice_dup(hostname) : NULL;
}

void cluster_set_doubt(cluster *c, cluster_node *n, unsigned doubt) {
    unsigned before = n->flags & NODE_DOUBTED;
    if (doubt == before) return;
    c->suspect_count = c->suspect_count + (doubt == NODE_SUSPECTED) - (before == NODE_SUSPECTED);
    n->flags = (uint16_t)((n->flags & ~NODE_DOUBTED) | doubt);
    if (doubt == NODE_FAILED) n->failed_at = c->now;
    cluster_changed(c, (doubt | before) & NODE_FAILED ? SAVE_SOON : SAVED);
}

void node_withdraw_report(cluster_node *n, const cluster_node *reporter) {
    for (size_t i = 0; i < n->report_count; i++) {
        if (n->reports[i].reporter != reporter) continue;
        n->reports[i] = n->reports[--n->report_count];
        return;
    }
}

static void leave_master(cluster_node *n) {
    if (!n->master) return;
    chain_remove(&n->sibling);
    if (chain_is_empty(&n->master->replicas)) n->master->flags &= ~NODE_WANTS_REPLICA;
    n->master = NULL;
}

void cluster_close_slots(cluster *c, const cluster_node *only_with) {
    for (unsigned slot = 0; slot < SLOT_COUNT && c->open_count; slot++) {
        if (!only_with || c->partner[slot] == only_with) cluster_open_slot(c, slot, NULL, false);
    }
}

void cluster_remove_node(cluster *c, cluster_node *n) {
    cluster_free_slots_of(c, n);
    cluster_close_slots(c, n);
    cluster_drop_link(c, n);
    cluster_set_doubt(c, n, 0);
    leave_master(n);
    for (chain *link; (link = chain_pop(&n->replicas));) node_replica_at(link)->master = NULL;
    if (c->handover.successor == n) c->handover = (cluster_handover){0};
    size_t kept = 0;
    for (size_t i = 0; i < c->node_count; i++) {
        node_withdraw_report(c->nodes[i], n);
        if (c->nodes[i] != n) c->nodes[kept++] = c->nodes[i];
    }
    c->node_count = kept;
    if (!(n->flags & NODE_HANDSHAKE)) node_changed(c, n);
    free_node(table_remove(&c->by_id, id_of(n)));
}

static void role_changed(cluster *c, cluster_node *n) {
    node_changed(c, n);
    if (n != c->myself) return;
    cluster_slots_of(c, node_leader(n), &c->shard_slots);
    c->routes_changed = true;
}

void cluster_make_master(cluster *c, cluster_node *n) {
    if (node_is_master(n)) return;
    if (n->master) n->flags |= NODE_WANTS_REPLICA;
    n->failed_at = 0; /* if it failed as a replica, nobody is replacing it */
    leave_master(n);
    n->flags = (uint16_t)((n->flags & ~NODE_ROLE) | NODE_MASTER);
    role_changed(c, n);
}

void cluster_make_replica(cluster *c, cluster_node *n, cluster_node *master) {
    if ((n->flags & NODE_REPLICA) && n->master == master) return;
    cluster_free_slots_of(c, n);
    if (n == c->myself) {
        cluster_close_slots(c, NULL);
        c->lost_slots = (slot_set){0};
    }
    leave_master(n);
    n->flags = (uint16_t)((n->flags & ~(NODE_ROLE | NODE_WANTS_REPLICA)) | NODE_REPLICA);
    n->master = master;
    if (master) {
        chain_append(&master->replicas, &n->sibling);
        master->flags |= NODE_WANTS_REPLICA;
    }
    role_changed(c, n);
}

static bool any_master_has_replicas(const cluster *c) {
    cluster_each_node (n, c) {
        if (n->master) return true;
    }
    return false;
}

void cluster_set_disclaimed(cluster *c, unsigned slot, bool disclaimed) {
    slot_set_put(&c->disclaimed, slot, disclaimed);
    slot_set_put(&c->shard_slots, slot, !disclaimed && c->myself && c->owner[slot] == node_leader(c->myself));
}

void cluster_set_owner(cluster *c, unsigned slot, cluster_node *n) {
    cluster_node *before = c->owner[slot];
    c->owner[slot] = n;
    cluster_set_disclaimed(c, slot, false);
    if (before == n) return;
    if (before) {
        before->slot_count--;
        c->assigned_count--;
        node_changed(c, before);
    }
    if (n) {
        if (!n->slot_count++ && any_master_has_replicas(c)) n->flags |= NODE_WANTS_REPLICA;
        c->assigned_count++;
        node_changed(c, n);
    }
    c->routes_changed = true;
}

void cluster_free_slots_of(cluster *c, const cluster_node *n) {
    for (unsigned slot = 0; slot < SLOT_COUNT && n->slot_count; slot++) {
        if (c->owner[slot] == n) cluster_set_owner(c, slot, NULL);
    }
}

void cluster_slots_of(const cluster *c, const cluster_node *n, slot_set *out) {
    *out = (slot_set){0};
    for (unsigned slot = 0; slot < SLOT_COUNT && n->slot_count; slot++) {
        if (c->owner[slot] == n) slot_set_put(out, slot, !slot_set_has(&c->disclaimed, slot));
    }
}

unsigned cluster_run_end(const cluster *c, unsigned first) {
    unsigned last = first;
    while (last + 1 < SLOT_COUNT && c->owner[last + 1] == c->owner[first]) last++;
    return last;
}

void cluster_open_slot(cluster *c, unsigned slot, cluster_node *partner, bool importing) {
    if (!partner && !c->partner[slot]) return;
    c->open_count = c->open_count + (partner != NULL) - (c->partner[slot] != NULL);
    c->partner[slot] = partner;
    slot_set_put(&c->importing, slot, partner && importing);
    c->routes_changed = true;
    cluster_changed(c, SAVE_BEFORE_SENDING);
}

cluster_census cluster_take_census(const cluster *c) {
    cluster_census census = {0};
    cluster_each_node (n, c) {
        if (!node_is_voter(n)) continue;
        census.voters++;
        census.reachable_voters += !(n->flags & NODE_DOUBTED);
        if (n->flags & NODE_SUSPECTED) census.suspected_slots += n->slot_count;
        if (n->flags & NODE_FAILED) census.failed_slots += n->slot_count;
    }
    return census;
}
