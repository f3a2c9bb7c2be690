/* Which node serves a request, and how a client is told of another. */
#pragma once

#include "cluster/core/view.h"
#include "exec/router.h"

extern const router cluster_router;

/* Sends on the blocked clients whose keys are no longer served here, and ends such shard subscriptions. */
void cluster_redirect_waiting(void);

/* Whether the client is to be given nodes' second ports. */
bool cluster_wants_second_port(const client *c);
/* The node's IP or name, as cluster-preferred-endpoint-type has it; NULL for "wherever you reached me". */
const char *cluster_endpoint(const cluster_node *n);
