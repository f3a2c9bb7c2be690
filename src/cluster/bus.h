/* The cluster bus: its port, its connections, and the delivery of what is published on it. */
#pragma once

#include "cluster/core/view.h"

/* False, with the cause logged, stops the start. */
bool bus_listen(void);
void bus_close(void);
/* Output leaves only here, so that nodes.conf can be saved first. */
void bus_flush(void);
bool bus_has_output(void);

/* For cluster_host. */
cluster_link *bus_dial(cluster *c, const node_address *address);
void bus_send(cluster *c, cluster_link *link, slice bytes);
void bus_hang_up(cluster *c, cluster_link *link);
void bus_link_ip(cluster *c, cluster_link *link, bool our_end, char ip[NODE_IP_SIZE]);

typedef struct {
    const cluster_node *peer;
    bool dialled;
    int64_t created_at;
    size_t output_size, output_memory;
} bus_link_state;

/* Those whose peer is known. */
void bus_each_link(void (*visit)(void *context, const bus_link_state *state), void *context);
typedef struct {
    size_t count, bytes;
} bus_census;
/* All of them. Outside cluster mode there are none. */
bus_census bus_count_links(void);
/* How many were dropped because their peer did not read. */
uint64_t bus_overflow_count(void);
