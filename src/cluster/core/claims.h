/* Roles, epochs and the ownership of slots: the higher config epoch wins. */
#pragma once

#include "cluster/core/view.h"

/* What every message from a known node tells. */
void cluster_hear_epochs(cluster *c, cluster_node *sender, const packet *p);
/* The role and the slots in a PING, PONG or MEET. */
void cluster_hear_role(cluster *c, cluster_node *sender, const packet *p);
void cluster_hear_update(cluster *c, const packet *p);

/* The owner of the first of `slots` to which a claim of that epoch comes too late, or NULL. */
cluster_node *cluster_newer_owner(const cluster *c, const slot_set *slots, uint64_t epoch);

/* Takes a new config epoch without a vote. Returns false if ours is the highest already. */
bool cluster_bump_epoch(cluster *c);
void cluster_set_config_epoch(cluster *c, uint64_t epoch);
/* CLUSTER SETSLOT NODE, once no key stands in the way. */
void cluster_assign_slot(cluster *c, unsigned slot, cluster_node *n, bool has_keys);

/* Makes this node a replica of `master`. */
void cluster_follow(cluster *c, cluster_node *master);
/* Leaves a master that has become a replica itself. */
void cluster_follow_chain(cluster *c);
/* Moves to a master that has lost its replicas, if this is the replica to do so. */
void cluster_tick_replica_migration(cluster *c);
