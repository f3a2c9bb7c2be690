/* Cluster mode, as the rest of the server sees it. */
#pragma once

#include "exec/feature.h"

/* The first stands before replication, whose master it names. The second follows the load of the data. */
extern const feature cluster_feature, cluster_joining_feature;

/* For cluster mode only. */
/* Takes a message to every other node, or with `to_shard` to those of this shard. */
void cluster_publish(slice channel, slice message, bool to_shard);
/* Keys have moved to another node: their blocked readers must follow. */
void cluster_note_departure(void);
