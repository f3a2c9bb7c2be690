/* The view as text: the lines of CLUSTER NODES, and nodes.conf. We write 5.0's form and read every later one. */
#pragma once

#include "cluster/core/view.h"

typedef struct {
    const cluster_node *only; /* NULL for all */
    bool for_file;            /* no handshakes, and no host names */
    bool second_ports;        /* for a client that differs from the bus in its use of TLS */
} node_listing;

static inline unsigned node_client_port(const cluster_node *n, bool second) {
    return second && n->address.second_port ? n->address.second_port : n->address.port;
}

/* Each line ends in LF. */
void cluster_list_nodes(const cluster *c, node_listing listing, buf *out);
void cluster_format_file(const cluster *c, buf *out);
/* A line for the end of the file, which overrides what it says of one slot. Stock servers pass over it. */
void cluster_format_amendment(const cluster *c, unsigned slot, buf *out);

/* Fills a view that has no nodes. A blank file leaves it so. On false, `problem` names the line and the cause, and the
 * view is good only to be freed. */
bool cluster_parse_file(cluster *c, slice text, buf *problem);
