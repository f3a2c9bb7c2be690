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

/* What modules have asked for. */
typedef struct {
    bool forbid_failover, forbid_redirection;
    /* `sender` is the ID of a known node. May be NULL. */
    void (*take_message)(const char *sender, uint64_t module_id, uint8_t kind, slice payload);
} cluster_module_wishes;

extern cluster_module_wishes cluster_modules;
