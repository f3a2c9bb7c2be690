#include "cluster/core/send.h"

#include "base/random.h"

enum { LEAST_GOSSIP = 3, GOSSIP_SHARE = 10, ANNOUNCEMENT_GAP_MS = 100, KEPT_SCRATCH = 64 << 10 };

packet cluster_new_packet(cluster *c, packet_type type) {
    cluster_node *me = c->myself;
    packet p = {.type = type,
                .sender = me->id,
                .address = c->options.address,
                .node_flags = me->flags,
                .flags = c->handover.paused ? PACKET_PAUSED : 0,
                .cluster_is_down = !c->is_up,
                .current_epoch = c->current_epoch,
                .offset = c->host->replication(c).offset,
                .config_epoch = node_leader(me)->config_epoch,
                .slots = &c->shard_slots};
    if (me->master) p.master = me->master->id;
    /* Later versions remember this flag, and then shut out a 5.0 that takes this node back. Only a host name needs it.
     */
    if (me->hostname) p.flags |= PACKET_TAKES_EXTENSIONS;
    return p;
}

static void encode(cluster *c, const packet *p) { packet_encode(p, &c->encoded); }
static void forget_encoded(cluster *c) { buf_reset(&c->encoded, KEPT_SCRATCH); }

static void send_encoded(cluster *c, cluster_link *link, packet_type type) {
    if (!link) return;
    c->sent[type]++;
    c->host->send(c, link, buf_slice(&c->encoded));
}

void cluster_send(cluster *c, cluster_link *link, const packet *p) {
    encode(c, p);
    send_encoded(c, link, p->type);
    forget_encoded(c);
}

void cluster_send_to_all(cluster *c, const packet *p) {
    encode(c, p);
    cluster_each_node (n, c) {
        if (!(n->flags & NODE_HANDSHAKE)) send_encoded(c, n->link, p->type);
    }
    forget_encoded(c);
}

void cluster_send_to_shard(cluster *c, const packet *p) {
    cluster_node *leader = node_leader(c->myself);
    encode(c, p);
    send_encoded(c, leader->link, p->type);
    node_each_replica (replica, leader) send_encoded(c, replica->link, p->type);
    forget_encoded(c);
}

static uint32_t unix_seconds(const cluster *c, int64_t time) {
    return time ? (uint32_t)((time + c->unix_shift) / 1000) : 0;
}

static void add_entry(cluster *c, const cluster_node *n) {
    gossip_entry entry = {n->id, unix_seconds(c, n->ping_sent), unix_seconds(c, n->pong_received), n->address,
                          n->flags};
    packet_add_gossip(&c->gossip, &entry);
}

static size_t common_divisor(size_t a, size_t b) { return b ? common_divisor(b, a % b) : a; }

/* A stride that shares no divisor with the count reaches every node once. */
static void add_random_entries(cluster *c, size_t wanted) {
    size_t count = c->node_count, at = random_below(count), stride = 1 + random_below(count);
    while (common_divisor(count, stride) != 1) stride++;
    for (size_t seen = 0; seen < count && wanted; seen++, at = (at + stride) % count) {
        const cluster_node *n = c->nodes[at];
        if (n->flags & (NODE_MYSELF | NODE_HANDSHAKE | NODE_NO_ADDRESS | NODE_SUSPECTED)) continue;
        if (!n->link && !n->slot_count) continue;
        add_entry(c, n);
        wanted--;
    }
}

static packet new_gossip(cluster *c, packet_type type, size_t random_entries) {
    c->gossip.len = 0;
    if (random_entries) add_random_entries(c, random_entries);
    size_t suspects = min_size(c->suspect_count, PACKET_MOST_GOSSIP - random_entries);
    for (size_t i = 0; i < c->node_count && suspects; i++) {
        if (!(c->nodes[i]->flags & NODE_SUSPECTED)) continue;
        add_entry(c, c->nodes[i]);
        suspects--;
    }
    packet p = cluster_new_packet(c, type);
    p.gossip = buf_slice(&c->gossip);
    return p;
}

void cluster_send_gossip(cluster *c, cluster_link *link, packet_type type, const cluster_node *peer) {
    size_t share = min_size(c->node_count / GOSSIP_SHARE, PACKET_MOST_GOSSIP / 2);
    packet p = new_gossip(c, type, max_size(share, LEAST_GOSSIP));
    if (c->myself->hostname && peer && peer->takes_extensions) {
        c->extensions.len = 0;
        packet_add_hostname(&c->extensions, slice_of(c->myself->hostname));
        p.extensions = buf_slice(&c->extensions);
        p.extension_count = 1;
    }
    cluster_send(c, link, &p);
}

void cluster_ping(cluster *c, cluster_node *n) {
    if (!n->ping_sent) n->ping_sent = c->now;
    if (n->link) cluster_send_gossip(c, n->link, n->flags & NODE_TO_MEET ? PACKET_MEET : PACKET_PING, n);
}

packet cluster_new_bulletin(cluster *c) { return new_gossip(c, PACKET_PONG, 0); }

void cluster_announce(cluster *c, int64_t least_delay) {
    c->announce_at = max_i64(c->announce_at, max_i64(c->now + least_delay, c->announced_at + ANNOUNCEMENT_GAP_MS));
    c->unsettled = true;
}

void cluster_hasten_announcement(cluster *c) {
    if (c->announce_at <= c->announced_at + ANNOUNCEMENT_GAP_MS) c->announce_at = 0;
    c->announced_at = 0;
}

void cluster_send_announcement_if_due(cluster *c) {
    if (!c->announce_at || c->now < c->announce_at) return;
    c->announce_at = 0;
    c->announced_at = c->now;
    packet p = cluster_new_bulletin(c);
    cluster_send_to_all(c, &p);
}
