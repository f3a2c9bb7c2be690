#include "cluster/bus.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/mem.h"
#include "client/pubsub.h"
#include "cluster/cluster.h"
#include "cluster/core/logic.h"
#include "cluster/local.h"
#include "cluster/options.h"
#include "exec/gates.h"
#include "wire/dial.h"
#include "wire/listener.h"
#include "wire/tls.h"

enum {
    READ_SIZE = 64 << 10,
    KEPT_OUTPUT = 8 << 10,
    USUAL_OUTPUT_LIMIT = 256 << 20,
    USUAL_LONGEST_WORD = 512 << 20,
    KEEPALIVE_SECONDS = 60
};

typedef struct {
    cluster_link link;
    wire wire;
    chain in_all, in_attended;
    buf input, output;
    size_t sent;    /* of `output` */
    node_id sender; /* of its latest message */
    /* The logic may be using it, so it only ends at the next flush. */
    bool is_doomed;
} connection;

static chain connections, attended;
static uint64_t overflow_count;

static connection *connection_of(cluster_link *link) { return container_of(link, connection, link); }

static void attend(connection *conn) {
    if (!chain_is_linked(&conn->in_attended)) chain_append(&attended, &conn->in_attended);
}

static void doom(connection *conn) {
    conn->is_doomed = true;
    attend(conn);
}

static void destroy(connection *conn) {
    cluster_link_lost(&conn->link);
    wire_close(&conn->wire);
    chain_remove(&conn->in_all);
    chain_remove(&conn->in_attended);
    buf_free(&conn->input);
    buf_free(&conn->output);
    mem_free(conn);
}

static void handle_message(connection *conn, slice bytes) {
    packet p;
    const char *flaw = packet_decode(bytes, &p);
    if (flaw) {
        log_verbose("Dropping a message on the cluster bus: %s", flaw);
        return;
    }
    if (!p.anonymous) conn->sender = p.sender;
    cluster_receive(cluster_local, &conn->link, &p);
    if (p.type == PACKET_MODULE && cluster_modules.take_message && !gate_is_closed(GATE_BUSY | GATE_LOADING)) {
        slice sender = {(const char *)&p.sender, NODE_ID_LENGTH};
        if (cluster_find(cluster_local, sender))
            cluster_modules.take_message(sender.ptr, p.module_id, p.module_kind, p.message);
    }
    if (p.type == PACKET_PUBLISH) pubsub_publish(p.channel, p.message, 0);
    if (p.type == PACKET_SHARD_PUBLISH) pubsub_publish_to_shard(p.channel, p.message, 0);
}

/* Returns how much of `input` it has used. */
static size_t handle_input(connection *conn, slice input) {
    uint64_t most_payload = 2 * (uint64_t)max_i64(settings.proto_max_bulk_len, USUAL_LONGEST_WORD);
    size_t used = 0, size = 0;
    cluster_enter();
    while (!conn->is_doomed) {
        packet_framing framing = packet_frame(slice_from(input, used), most_payload, &size);
        if (framing == FRAME_INCOMPLETE) break;
        if (framing == FRAME_BROKEN) {
            log_warning("Bad message length or signature received from Cluster bus.");
            doom(conn);
            break;
        }
        handle_message(conn, (slice){input.ptr + used, size});
        used += size;
    }
    return used;
}

static void receive(connection *conn) {
    static char arrived[READ_SIZE];
    ssize_t got = wire_read(&conn->wire, arrived, sizeof arrived);
    if (got == WIRE_LATER) return;
    if (got < 0 || (conn->input.len && !buf_try_grow(&conn->input, (size_t)got))) {
        doom(conn);
    } else if (conn->input.len) {
        buf_add(&conn->input, arrived, (size_t)got);
        size_t used = handle_input(conn, buf_slice(&conn->input));
        if (used) buf_drop_front(&conn->input, used);
        if (!conn->input.len) buf_free(&conn->input);
    } else {
        size_t used = handle_input(conn, (slice){arrived, (size_t)got});
        if (used < (size_t)got) buf_add(&conn->input, arrived + used, (size_t)got - used);
    }
}

static void on_ready(wire *w, unsigned events) {
    connection *conn = container_of(w, connection, wire);
    if (events & LOOP_READ && !conn->is_doomed) receive(conn);
    if (events & LOOP_WRITE) attend(conn);
}

static connection *new_connection(void) {
    connection *conn = mem_zalloc(sizeof *conn);
    conn->wire = WIRE_CLOSED;
    conn->link.created_at = cluster_enter()->now;
    chain_append(&connections, &conn->in_all);
    attend(conn);
    return conn;
}

static void accept_peer(listener *l, wire *w) {
    (void)l;
    connection *conn = new_connection();
    wire_move(&conn->wire, w, on_ready);
    wire_set_keepalive(&conn->wire, KEEPALIVE_SECONDS);
}

static listener bus_port = {.accepted = accept_peer};

bool bus_listen(void) {
    int64_t port = cluster_bus_port();
    if (!(tls_settings.cluster ? tls_settings.port : settings.port)) {
        log_warning("A cluster node needs a %s for its clients.", tls_settings.cluster ? "tls-port" : "port");
        return false;
    }
    if (port > UINT16_MAX) {
        log_warning("Redis port number too high. The cluster bus listens 10,000 above it: choose a port of at most "
                    "55535, or set cluster-port.");
        return false;
    }
    bus_port.tls = tls_settings.cluster;
    return listener_open_tcp(&bus_port, (int)port);
}

void bus_close(void) {
    listener_close(&bus_port);
    chain_each (link, &connections) destroy(container_of(link, connection, in_all));
}

cluster_link *bus_dial(cluster *c, const node_address *address) {
    (void)c;
    if (!address->ip[0]) return NULL;
    connection *conn = new_connection();
    wire_target target = {address->ip, address->bus_port, wire_usual_source(), tls_settings.cluster};
    if (wire_connect(&conn->wire, &target, on_ready)) return &conn->link;
    log_debug("Unable to connect to Cluster Node [%s]:%u -> %s", address->ip, address->bus_port,
              wire_error(&conn->wire));
    destroy(conn);
    return NULL;
}

void bus_send(cluster *c, cluster_link *link, slice bytes) {
    (void)c;
    connection *conn = connection_of(link);
    if (conn->is_doomed) return;
    int64_t limit = cluster_settings.send_buffer_limit ? cluster_settings.send_buffer_limit : USUAL_OUTPUT_LIMIT;
    size_t waiting = conn->output.len - conn->sent;
    if (waiting > (uint64_t)limit || !buf_try_grow(&conn->output, bytes.len)) {
        log_warning("Dropping a cluster link on which %zu bytes wait to be sent (cluster-link-sendbuf-limit).",
                    waiting);
        overflow_count++;
        doom(conn);
        return;
    }
    buf_add_slice(&conn->output, bytes);
    attend(conn);
}

void bus_hang_up(cluster *c, cluster_link *link) {
    (void)c;
    doom(connection_of(link));
}

void bus_link_ip(cluster *c, cluster_link *link, bool our_end, char ip[NODE_IP_SIZE]) {
    (void)c;
    const wire *w = &connection_of(link)->wire;
    socket_address address = our_end ? wire_local(w) : wire_peer(w);
    node_ip_parse(slice_of(address.ip), ip);
}

/* Returns false if the connection has failed. */
static bool send_output(connection *conn) {
    while (conn->sent < conn->output.len) {
        ssize_t sent = wire_write(&conn->wire, slice_from(buf_slice(&conn->output), conn->sent));
        if (sent < 0) return false;
        if (sent == WIRE_LATER) break;
        conn->link.established = true;
        conn->sent += (size_t)sent;
    }
    if (conn->sent && conn->sent >= conn->output.len / 2) {
        buf_drop_front(&conn->output, conn->sent);
        conn->sent = 0;
    }
    if (!conn->output.len) buf_reset(&conn->output, KEPT_OUTPUT);
    return wire_want(&conn->wire, LOOP_READ | (conn->output.len ? LOOP_WRITE : 0));
}

bool bus_has_output(void) { return !chain_is_empty(&attended); }

void bus_flush(void) {
    for (chain *link; (link = chain_pop(&attended));) {
        connection *conn = container_of(link, connection, in_attended);
        if (conn->is_doomed || !send_output(conn)) destroy(conn);
    }
}

void bus_each_link(void (*visit)(void *context, const bus_link_state *state), void *context) {
    chain_each (link, &connections) {
        const connection *conn = container_of(link, connection, in_all);
        const cluster_node *dialled = conn->link.dialled;
        const cluster_node *peer = dialled ? dialled : cluster_find(cluster_local, node_id_slice(&conn->sender));
        if (!peer || conn->is_doomed) continue;
        visit(context, &(bus_link_state){peer, dialled != NULL, conn->link.created_at, conn->output.len - conn->sent,
                                         conn->output.cap});
    }
}

uint64_t bus_overflow_count(void) { return overflow_count; }

bus_census bus_count_links(void) {
    bus_census census = {0};
    chain_each (link, &connections) {
        const connection *conn = container_of(link, connection, in_all);
        census.count++;
        census.bytes += sizeof *conn + conn->input.cap + conn->output.cap;
    }
    return census;
}
