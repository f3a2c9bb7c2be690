#include "cluster_checks.h"

#include "base/mem.h"
#include "base/panic.h"
#include "cluster/core/nodes_text.h"

/* The logic may still be reading a link that it has hung up, so these last until a view is deleted. */
static buf retired_links;

static cluster_link *dial(cluster *c, const node_address *address) {
    (void)c, (void)address;
    return mem_zalloc(sizeof(cluster_link));
}

static void check_and_discard(cluster *c, cluster_link *link, slice bytes) {
    (void)c, (void)link;
    packet p;
    require(!packet_decode(bytes, &p));
}

static void hang_up(cluster *c, cluster_link *link) {
    (void)c;
    buf_add(&retired_links, &link, sizeof(void *));
}

static void link_ip(cluster *c, cluster_link *link, bool our_end, char ip[NODE_IP_SIZE]) {
    (void)c, (void)link, (void)our_end;
    node_ip_parse(SLICE("127.0.0.1"), ip);
}

static cluster_replication replication(cluster *c) {
    return (cluster_replication){.offset = 50, .linked = true, .heard_at = c->now};
}

cluster *quiet_view_new(void) {
    static const cluster_host host = {dial, check_and_discard, hang_up, link_ip, replication};
    cluster *c = mem_zalloc(sizeof *c);
    cluster_init(c, &host, INT64_C(1798554570000));
    return c;
}

void view_delete(cluster *c) {
    cluster_free(c);
    mem_free(c);
    void **links = (void **)(void *)retired_links.data;
    for (size_t i = 0; i < retired_links.len / sizeof *links; i++) mem_free(links[i]);
    buf_free(&retired_links);
}

void view_check(const cluster *c) {
    unsigned assigned = 0, open = 0, owned = 0;
    const cluster_node *leader = node_leader(c->myself);
    for (unsigned slot = 0; slot < SLOT_COUNT; slot++) {
        const cluster_node *owner = c->owner[slot];
        assigned += owner != NULL;
        open += c->partner[slot] != NULL;
        require(slot_set_has(&c->shard_slots, slot) == (owner == leader && !slot_set_has(&c->disclaimed, slot)));
    }
    size_t suspects = 0;
    cluster_each_node (n, c) {
        owned += n->slot_count;
        suspects += (n->flags & NODE_SUSPECTED) != 0;
        require(cluster_find(c, node_id_slice(&n->id)) == n);
        require(node_is_master(n) ? !n->master && !(n->flags & NODE_REPLICA) : !n->slot_count);
        require(n->master != n && chain_is_linked(&n->sibling) == (n->master != NULL));
        require(n->config_epoch <= c->current_epoch);
        node_each_replica (replica, n) require(replica->master == n);
    }
    require(assigned == c->assigned_count && owned == assigned && open == c->open_count);
    require(suspects == c->suspect_count && c->node_count == table_count(&c->by_id));
}

static bool same_node(const cluster_node *a, const cluster_node *b) {
    return a && b ? node_id_compare(&a->id, &b->id) == 0 : a == b;
}

void view_check_file(const cluster *c) {
    buf text = {0}, problem = {0};
    cluster_format_file(c, &text);
    cluster *loaded = quiet_view_new();
    if (!cluster_parse_file(loaded, buf_slice(&text), &problem)) panic("%s", buf_text(&problem));
    view_check(loaded);
    require(same_node(c->myself, loaded->myself) && loaded->last_vote_epoch == c->last_vote_epoch);
    cluster_each_node (n, c) {
        if (n->flags & NODE_HANDSHAKE) continue;
        const cluster_node *twin = cluster_find(loaded, node_id_slice(&n->id));
        require(twin && same_node(n->master, twin->master) && n->config_epoch == twin->config_epoch);
        require(n->slot_count == twin->slot_count && strcmp(n->address.ip, twin->address.ip) == 0);
    }
    for (unsigned slot = 0; slot < SLOT_COUNT; slot = cluster_run_end(c, slot) + 1) {
        require(same_node(c->owner[slot], loaded->owner[slot]));
    }
    require(c->open_count == loaded->open_count && memcmp(&c->importing, &loaded->importing, sizeof c->importing) == 0);
    view_delete(loaded);
    buf_free(&text);
}
