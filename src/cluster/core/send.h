/* Outgoing messages. */
#pragma once

#include "cluster/core/view.h"

/* A message from this node, for the caller to give a body. */
packet cluster_new_packet(cluster *c, packet_type type);
/* Does nothing if `link` is NULL. */
void cluster_send(cluster *c, cluster_link *link, const packet *p);
void cluster_send_to_all(cluster *c, const packet *p);
/* To our master and its other replicas, or to our own. */
void cluster_send_to_shard(cluster *c, const packet *p);

/* A PING, PONG or MEET with gossip. `peer` is NULL if we do not know who is there. */
void cluster_send_gossip(cluster *c, cluster_link *link, packet_type type, const cluster_node *peer);
/* Starts the ping's clock if it is not running, even without a link. */
void cluster_ping(cluster *c, cluster_node *n);
/* An unasked PONG, with no gossip but our suspicions. Send it before making another message. */
packet cluster_new_bulletin(cluster *c);

/* Has all nodes told of a change to this one: at once, or soon if they have just been told of another. */
void cluster_announce(cluster *c, int64_t least_delay);
/* Lets the next announcement follow the last without a gap. */
void cluster_hasten_announcement(cluster *c);
void cluster_send_announcement_if_due(cluster *c);
