/* How a node is named, found and described, on the bus and in nodes.conf alike. */
#pragma once

#include "base/slice.h"

enum { NODE_ID_LENGTH = 40, NODE_IP_SIZE = 46, NODE_HOSTNAME_MAX = 255, BUS_PORT_DISTANCE = 10000 };

typedef struct {
    char text[NODE_ID_LENGTH + 1]; /* "" for none */
} node_id;

typedef struct {
    char ip[NODE_IP_SIZE]; /* "" while unknown */
    uint16_t port, bus_port;
    uint16_t second_port; /* for clients that use TLS if the bus does not, and the other way round; or 0 */
} node_address;

/* The values are those of the bus. */
enum {
    NODE_MASTER = 1 << 0,
    NODE_REPLICA = 1 << 1,
    NODE_SUSPECTED = 1 << 2,
    NODE_FAILED = 1 << 3,
    NODE_MYSELF = 1 << 4,
    NODE_HANDSHAKE = 1 << 5,
    NODE_NO_ADDRESS = 1 << 6,
    NODE_TO_MEET = 1 << 7,
    NODE_WANTS_REPLICA = 1 << 8,
    NODE_NO_FAILOVER = 1 << 9,

    NODE_ROLE = NODE_MASTER | NODE_REPLICA,
    NODE_DOUBTED = NODE_SUSPECTED | NODE_FAILED
};

static inline slice node_id_slice(const node_id *id) { return (slice){id->text, NODE_ID_LENGTH}; }
static inline int node_id_compare(const node_id *a, const node_id *b) { return strcmp(a->text, b->text); }

/* These take only text that can break neither a line of nodes.conf nor a reply. On false, `out` is unchanged. */
bool node_id_parse(slice text, node_id *out);
/* It may be empty, and it may be a short host name, which people do announce. */
bool node_ip_parse(slice text, char out[NODE_IP_SIZE]);
bool node_hostname_is_valid(slice text);
