/* Who belongs to the cluster and where they are: handshakes, addresses, gossip, and forgetting. */
#pragma once

#include "cluster/core/view.h"

/* CLUSTER MEET, FORGET and RESET. A reset with `new_id` is a hard one. */
void cluster_meet(cluster *c, const node_address *address);
void cluster_forget(cluster *c, cluster_node *n);
void cluster_reset(cluster *c, const node_id *new_id);

/* Takes what a PING, PONG or MEET says of its sender's identity and address. Returns the sender, or NULL if it is not
 * to be believed. `link` may have been hung up afterwards. */
cluster_node *cluster_identify(cluster *c, cluster_link *link, const packet *p, cluster_node *sender);
/* `sender` is NULL for a stranger's MEET. */
void cluster_hear_gossip(cluster *c, const packet *p, cluster_node *sender);
void cluster_hear_extensions(cluster *c, const packet *p, cluster_node *sender);

/* Drops handshakes and bans that have run out. */
void cluster_tick_membership(cluster *c);
