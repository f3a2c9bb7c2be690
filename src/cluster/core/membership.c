#include "cluster/core/membership.h"

#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "cluster/core/election.h"
#include "cluster/core/failure.h"

enum { BAN_SECONDS = 60, LEAST_HANDSHAKE_MS = 1000, MOST_BANS = 4096 };

static bool same_place(const node_address *a, const node_address *b) {
    return a->port == b->port && a->bus_port == b->bus_port && strcmp(a->ip, b->ip) == 0;
}

static cluster_node *start_handshake(cluster *c, const node_address *address) {
    cluster_each_node (n, c) {
        if ((n->flags & NODE_HANDSHAKE) && same_place(&n->address, address)) return n;
    }
    node_id made_up = {0};
    do {
        for (size_t i = 0; i < NODE_ID_LENGTH; i++) made_up.text[i] = "0123456789abcdef"[random_below(16)];
    } while (cluster_find(c, node_id_slice(&made_up)));
    cluster_node *n = cluster_add_node(c, &made_up, NODE_HANDSHAKE);
    n->address = *address;
    return n;
}

void cluster_meet(cluster *c, const node_address *address) { start_handshake(c, address)->flags |= NODE_TO_MEET; }

static cluster_ban *find_ban(const cluster *c, const node_id *id) {
    for (size_t i = 0; i < c->ban_count; i++) {
        if (node_id_compare(&c->bans[i].id, id) == 0) return &c->bans[i];
    }
    return NULL;
}

static void ban(cluster *c, const node_id *id, int64_t seconds) {
    cluster_ban *entry = find_ban(c, id);
    if (!entry) {
        c->bans = mem_realloc_array(c->bans, c->ban_count + 1, sizeof *c->bans);
        entry = &c->bans[c->ban_count++];
        *entry = (cluster_ban){.id = *id};
    }
    entry->until = max_i64(entry->until, saturating_add(c->now, saturating_mul(seconds, 1000)));
}

void cluster_forget(cluster *c, cluster_node *n) {
    ban(c, &n->id, BAN_SECONDS);
    cluster_remove_node(c, n);
}

void cluster_reset(cluster *c, const node_id *new_id) {
    cluster_node *me = c->myself;
    cluster_end_failovers(c);
    cluster_make_master(c, me);
    cluster_free_slots_of(c, me);
    cluster_close_slots(c, NULL);
    for (size_t i = c->node_count; i-- > 0;) {
        if (c->nodes[i] != me) cluster_remove_node(c, c->nodes[i]);
    }
    me->flags &= ~NODE_WANTS_REPLICA;
    c->ban_count = 0;
    if (new_id) {
        c->current_epoch = c->last_vote_epoch = me->config_epoch = 0;
        cluster_rename_node(c, me, new_id);
        log_notice("Node hard reset, now I'm %s", me->id.text);
    }
    cluster_changed(c, SAVE_BEFORE_SENDING);
}

static node_address address_of_sender(cluster *c, cluster_link *link, const packet *p) {
    node_address address = p->address;
    if (!address.ip[0]) c->host->link_ip(c, link, false, address.ip);
    return address;
}

static void move_node(cluster *c, cluster_node *n, const node_address *address) {
    n->address.second_port = address->second_port;
    if (!address->ip[0] || same_place(&n->address, address)) return;
    n->address = *address;
    n->flags &= ~NODE_NO_ADDRESS;
    cluster_drop_link(c, n);
    cluster_changed(c, SAVE_SOON);
    log_notice("Address updated for node %s, now %s:%u", n->id.text, address->ip, address->port);
}

static void learn_own_ip(cluster *c, cluster_link *link, const packet *p) {
    char ip[NODE_IP_SIZE] = "", *own = c->myself->address.ip;
    if (c->options.address.ip[0] || (own[0] && p->type != PACKET_MEET)) return;
    c->host->link_ip(c, link, true, ip);
    if (!ip[0] || strcmp(ip, own) == 0) return;
    memcpy(own, ip, sizeof ip);
    cluster_changed(c, SAVE_SOON);
    log_notice("IP address for this node updated to %s", ip);
}

static cluster_node *finish_handshake(cluster *c, cluster_link *link, const packet *p, cluster_node *known) {
    cluster_node *n = link->dialled;
    if (known) {
        node_address address = address_of_sender(c, link, p);
        if (known != c->myself) move_node(c, known, &address);
        cluster_remove_node(c, n);
        return NULL;
    }
    n->flags &= ~(NODE_HANDSHAKE | NODE_TO_MEET);
    n->address.second_port = p->address.second_port;
    cluster_rename_node(c, n, &p->sender);
    log_verbose("Handshake with node %s completed", n->id.text);
    return n;
}

static void lose_address(cluster *c, cluster_node *n, const packet *p) {
    log_notice("Node %s is no longer at %s:%u, where %s answers", n->id.text, n->address.ip, n->address.port,
               p->sender.text);
    n->flags |= NODE_NO_ADDRESS;
    n->address = (node_address){0};
    cluster_drop_link(c, n);
    cluster_changed(c, SAVE_SOON);
}

cluster_node *cluster_identify(cluster *c, cluster_link *link, const packet *p, cluster_node *sender) {
    cluster_node *dialled = link->dialled;
    if (dialled && (dialled->flags & NODE_HANDSHAKE)) {
        return p->type == PACKET_PONG ? finish_handshake(c, link, p, sender) : NULL;
    }
    if (dialled && dialled != sender) {
        lose_address(c, dialled, p);
        return NULL;
    }
    if (!dialled && p->type != PACKET_PONG) {
        learn_own_ip(c, link, p);
        node_address address = address_of_sender(c, link, p);
        if (sender && sender != c->myself) move_node(c, sender, &address);
        if (!sender && p->type == PACKET_MEET && address.ip[0]) start_handshake(c, &address);
    }
    return sender == c->myself ? NULL : sender;
}

static bool has_address(const gossip_entry *entry) {
    return !(entry->flags & NODE_NO_ADDRESS) && entry->address.ip[0] && entry->address.bus_port;
}

/* It gets no MEET, so an address that has passed to another cluster does no harm. */
static void add_from_gossip(cluster *c, const gossip_entry *entry) {
    if (!has_address(entry) || (entry->flags & NODE_HANDSHAKE) || find_ban(c, &entry->id)) return;
    unsigned role = entry->flags & NODE_REPLICA ? NODE_REPLICA : NODE_MASTER;
    cluster_add_node(c, &entry->id, role | (entry->flags & NODE_NO_FAILOVER))->address = entry->address;
}

void cluster_hear_gossip(cluster *c, const packet *p, cluster_node *sender) {
    gossip_entry entry;
    for (slice rest = p->gossip; packet_next_gossip(&rest, &entry);) {
        cluster_node *n = cluster_find(c, node_id_slice(&entry.id));
        if (!n) add_from_gossip(c, &entry);
        if (!n || !sender || n == sender || (n->flags & (NODE_MYSELF | NODE_HANDSHAKE))) continue;
        cluster_hear_opinion(c, sender, n, &entry);
        bool sender_knows_better = (n->flags & NODE_DOUBTED) && !(entry.flags & NODE_DOUBTED);
        if (sender_knows_better && has_address(&entry)) move_node(c, n, &entry.address);
    }
}

static void hear_of_forgetting(cluster *c, const packet_extension *news, const cluster_node *sender) {
    cluster_node *n = cluster_find(c, node_id_slice(&news->forgotten));
    if (n && (n == c->myself || n == c->myself->master || n == sender)) return;
    if (n || c->ban_count < MOST_BANS) ban(c, &news->forgotten, (int64_t)min_size(news->ban_seconds, BAN_SECONDS));
    if (n) cluster_remove_node(c, n);
}

void cluster_hear_extensions(cluster *c, const packet *p, cluster_node *sender) {
    sender->takes_extensions = p->flags & PACKET_TAKES_EXTENSIONS;
    slice hostname = SLICE("");
    packet_extension extension;
    for (slice rest = p->extensions; packet_next_extension(&rest, &extension);) {
        if (extension.type == EXTENSION_HOSTNAME) hostname = extension.hostname;
        if (extension.type == EXTENSION_FORGOTTEN) hear_of_forgetting(c, &extension, sender);
    }
    /* A bulletin has no extensions, whatever its sender could say. */
    if (p->extension_count || !sender->takes_extensions) cluster_set_hostname(sender, hostname);
}

void cluster_tick_membership(cluster *c) {
    int64_t patience = max_i64(c->options.node_timeout, LEAST_HANDSHAKE_MS);
    for (size_t i = c->node_count; i-- > 0;) {
        cluster_node *n = c->nodes[i];
        if ((n->flags & NODE_HANDSHAKE) && c->now - n->created_at > patience) cluster_remove_node(c, n);
    }
    for (size_t i = c->ban_count; i-- > 0;) {
        if (c->bans[i].until < c->now) c->bans[i] = c->bans[--c->ban_count];
    }
}
