/* The subcommands that only tell. */
#include <inttypes.h>
#include <sha1.h>

#include "cluster/bus.h"
#include "cluster/commands.h"
#include "cluster/core/failure.h"
#include "cluster/core/nodes_text.h"
#include "cluster/options.h"
#include "cluster/redirect.h"
#include "cluster/slot_keys.h"
#include "config/compat.h"
#include "db/keyspace.h"
#include "db/slots.h"

static bool reply_and_free(call *c, buf *text) {
    reply_verbatim(c->reply, buf_slice(text));
    buf_free(text);
    return true;
}

static void add_message_counts(buf *out, const uint64_t *counts, const char *direction) {
    uint64_t total = 0;
    for (packet_type type = 0; type < PACKET_TYPE_COUNT; type++) {
        if (!counts[type]) continue;
        total += counts[type];
        buf_printf(out, "cluster_stats_messages_%s_%s:%" PRIu64 "\r\n", packet_type_name(type), direction,
                   counts[type]);
    }
    buf_printf(out, "cluster_stats_messages_%s:%" PRIu64 "\r\n", direction, total);
}

bool cluster_info_command(call *c, cluster *view) {
    cluster_census census = cluster_take_census(view);
    buf out = {0};
    buf_printf(&out, "cluster_state:%s\r\ncluster_slots_assigned:%u\r\n", view->is_up ? "ok" : "fail",
               view->assigned_count);
    buf_printf(&out, "cluster_slots_ok:%u\r\ncluster_slots_pfail:%u\r\ncluster_slots_fail:%u\r\n",
               view->assigned_count - census.suspected_slots - census.failed_slots, census.suspected_slots,
               census.failed_slots);
    buf_printf(&out, "cluster_known_nodes:%zu\r\ncluster_size:%u\r\n", view->node_count, census.voters);
    buf_printf(&out, "cluster_current_epoch:%" PRIu64 "\r\ncluster_my_epoch:%" PRIu64 "\r\n", view->current_epoch,
               node_leader(view->myself)->config_epoch);
    add_message_counts(&out, view->sent, "sent");
    add_message_counts(&out, view->received, "received");
    if (compat_at_least(COMPAT_7_0) || bus_overflow_count()) {
        buf_printf(&out, "total_cluster_links_buffer_limit_exceeded:%" PRIu64 "\r\n", bus_overflow_count());
    }
    return reply_and_free(c, &out);
}

bool cluster_myid_command(call *c, cluster *view) {
    reply_text(c->reply, view->myself->id.text);
    return true;
}

/* 5.0's messages have no room for a shard ID, so each node works it out: from the member with the lowest ID, which a
 * change of roles does not change. */
bool cluster_myshardid_command(call *c, cluster *view) {
    const cluster_node *leader = node_leader(view->myself), *lowest = leader;
    node_each_replica (replica, leader) {
        if (node_id_compare(&replica->id, &lowest->id) < 0) lowest = replica;
    }
    char digits[SHA1_DIGEST_STRING_LENGTH];
    reply_text(c->reply, SHA1Data((const uint8_t *)lowest->id.text, NODE_ID_LENGTH, digits));
    return true;
}

static node_listing listing_for(const call *c, const cluster_node *only) {
    return (node_listing){.only = only, .second_ports = cluster_wants_second_port(c->client)};
}

bool cluster_nodes_command(call *c, cluster *view) {
    buf out = {0};
    cluster_list_nodes(view, listing_for(c, NULL), &out);
    return reply_and_free(c, &out);
}

bool cluster_replicas_command(call *c, cluster *view) {
    cluster_node *master;
    if (!arg_node(c, view, 2, &master)) return false;
    if (master->flags & NODE_REPLICA) return call_fail(c, "ERR The specified node is not a master");
    reply_array(c->reply, node_count_replicas(master, 0));
    buf line = {0};
    node_each_replica (replica, master) {
        line.len = 0;
        cluster_list_nodes(view, listing_for(c, replica), &line);
        reply_bulk(c->reply, (slice){line.data, line.len - 1});
    }
    buf_free(&line);
    return true;
}

static void reply_texts(reply *out, const char *name, const char *value) {
    reply_text(out, name);
    value ? reply_text(out, value) : reply_null(out);
}

static void reply_number(reply *out, const char *name, int64_t value) {
    reply_text(out, name);
    reply_int(out, value);
}

/* 7.0 added a map of the names that are not the endpoint. */
static void reply_slot_server(reply *out, const cluster_node *n, bool second_port) {
    bool adds_ip = cluster_settings.endpoint_type != ENDPOINT_IP;
    bool adds_hostname = cluster_settings.endpoint_type != ENDPOINT_HOSTNAME && n->hostname;
    bool has_map = adds_ip || adds_hostname || compat_at_least(COMPAT_7_0);
    reply_array(out, 3 + has_map);
    cluster_endpoint(n) ? reply_text(out, cluster_endpoint(n)) : reply_null(out);
    reply_int(out, node_client_port(n, second_port));
    reply_text(out, n->id.text);
    if (has_map) reply_map(out, (size_t)adds_ip + adds_hostname);
    if (adds_ip) reply_texts(out, "ip", n->address.ip);
    if (adds_hostname) reply_texts(out, "hostname", n->hostname);
}

bool cluster_slots_command(call *c, cluster *view) {
    bool second_port = cluster_wants_second_port(c->client);
    reply_opening runs = reply_open(c->reply, SHAPE_ARRAY, 1);
    size_t count = 0;
    for (unsigned first = 0, last; first < SLOT_COUNT; first = last + 1) {
        last = cluster_run_end(view, first);
        const cluster_node *owner = view->owner[first];
        if (!owner) continue;
        count++;
        reply_array(c->reply, 3 + node_count_replicas(owner, NODE_FAILED));
        reply_int(c->reply, first);
        reply_int(c->reply, last);
        reply_slot_server(c->reply, owner, second_port);
        node_each_replica (replica, owner) {
            if (!(replica->flags & NODE_FAILED)) reply_slot_server(c->reply, replica, second_port);
        }
    }
    reply_close(c->reply, runs, count);
    return true;
}

static void reply_shard_member(reply *out, cluster *view, const cluster_node *n) {
    uint64_t offset = n == view->myself ? view->host->replication(view).offset : n->offset;
    unsigned plain_port = view->options.uses_tls ? n->address.second_port : n->address.port;
    unsigned tls_port = view->options.uses_tls ? n->address.port : n->address.second_port;
    bool is_replica = n->flags & NODE_REPLICA;
    reply_map(out, (size_t)6 + (plain_port != 0) + (tls_port != 0) + (n->hostname != NULL));
    reply_texts(out, "id", n->id.text);
    if (plain_port) reply_number(out, "port", plain_port);
    if (tls_port) reply_number(out, "tls-port", tls_port);
    reply_texts(out, "ip", n->address.ip);
    reply_texts(out, "endpoint", cluster_endpoint(n) ? cluster_endpoint(n) : "");
    if (n->hostname) reply_texts(out, "hostname", n->hostname);
    reply_texts(out, "role", is_replica ? "replica" : "master");
    reply_number(out, "replication-offset", (int64_t)offset);
    reply_texts(out, "health", n->flags & NODE_FAILED ? "fail" : is_replica && !offset ? "loading" : "online");
}

static void reply_slot_ranges(reply *out, const cluster *view, const cluster_node *master) {
    reply_opening ranges = reply_open(out, SHAPE_ARRAY, 2);
    size_t count = 0;
    for (unsigned slot = 0, left = master->slot_count; left; slot++) {
        if (view->owner[slot] != master) continue;
        unsigned last = cluster_run_end(view, slot);
        reply_int(out, slot);
        reply_int(out, last);
        count += 2;
        left -= last - slot + 1;
        slot = last;
    }
    reply_close(out, ranges, count);
}

bool cluster_shards_command(call *c, cluster *view) {
    reply_opening shards = reply_open(c->reply, SHAPE_ARRAY, 1);
    size_t count = 0;
    cluster_each_node (n, view) {
        if (!node_is_master(n)) continue;
        count++;
        reply_map(c->reply, 2);
        reply_text(c->reply, "slots");
        reply_slot_ranges(c->reply, view, n);
        reply_text(c->reply, "nodes");
        reply_array(c->reply, 1 + node_count_replicas(n, 0));
        reply_shard_member(c->reply, view, n);
        node_each_replica (replica, n) reply_shard_member(c->reply, view, replica);
    }
    reply_close(c->reply, shards, count);
    return true;
}

typedef struct {
    reply *out;
    int64_t unix_shift;
    size_t count;
} link_listing;

static void reply_link(void *context, const bus_link_state *link) {
    link_listing *listing = context;
    listing->count++;
    reply_map(listing->out, 6);
    reply_texts(listing->out, "direction", link->dialled ? "to" : "from");
    reply_texts(listing->out, "node", link->peer->id.text);
    reply_number(listing->out, "create-time", link->created_at + listing->unix_shift);
    reply_texts(listing->out, "events", link->output_size ? "rw" : "r");
    reply_number(listing->out, "send-buffer-allocated", (int64_t)link->output_memory);
    reply_number(listing->out, "send-buffer-used", (int64_t)link->output_size);
}

bool cluster_links_command(call *c, cluster *view) {
    link_listing listing = {c->reply, view->unix_shift, 0};
    reply_opening links = reply_open(c->reply, SHAPE_ARRAY, 2 * view->node_count);
    bus_each_link(reply_link, &listing);
    reply_close(c->reply, links, listing.count);
    return true;
}

bool cluster_count_failure_reports_command(call *c, cluster *view) {
    cluster_node *n;
    if (!arg_node(c, view, 2, &n)) return false;
    reply_int(c->reply, cluster_count_reports(view, n));
    return true;
}

bool cluster_keyslot_command(call *c, cluster *view) {
    (void)view;
    reply_int(c->reply, slot_of(c->argv[2]));
    return true;
}

bool cluster_countkeysinslot_command(call *c, cluster *view) {
    (void)view;
    int64_t slot;
    if (!arg_int(c, 2, &slot)) return false;
    if (slot < 0 || slot >= SLOT_COUNT) return call_fail(c, "ERR Invalid slot");
    reply_int(c->reply, (int64_t)cluster_keys_in((unsigned)slot));
    return true;
}

bool cluster_getkeysinslot_command(call *c, cluster *view) {
    (void)view;
    int64_t slot, wanted;
    if (!arg_int(c, 2, &slot) || !arg_int(c, 3, &wanted)) return false;
    if (slot < 0 || slot >= SLOT_COUNT || wanted < 0) return call_fail(c, "ERR Invalid slot or number of keys");
    size_t count = (size_t)min_i64(wanted, (int64_t)cluster_keys_in((unsigned)slot));
    reply_array(c->reply, count);
    for (table_iterator it = {0}; count--;) reply_bulk(c->reply, object_key(db_slot_next(live_db(0), slot, &it)));
    return true;
}
