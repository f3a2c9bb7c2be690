/* What a host calls. It sets cluster.now first, and after cluster_settle it acts on what view.h lists for it. */
#pragma once

#include "cluster/core/view.h"

enum { CLUSTER_TICK_MS = 100 };

/* A decoded message. It is for the host to deliver what is published. This only changes the view and queues messages,
 * so it is safe while data loads or a script runs. */
void cluster_receive(cluster *c, cluster_link *link, const packet *p);
/* A connection has ended by itself. The logic lets go of it without calling `hang_up`. */
void cluster_link_lost(cluster_link *link);

/* These two may promote or pause this node: call them only between commands. Settle after every batch of messages,
 * tick or command, and when the replication offset has moved. */
void cluster_tick(cluster *c);
void cluster_settle(cluster *c);
