/* Confirmed writes: with `confirm-replicas N`, nobody hears of a write before N replicas have it. */
#pragma once

#include "exec/call.h"
#include "exec/feature.h"

/* It starts once the data is loaded, and ends each turn after everything that writes. */
extern const feature confirm_feature;

/* The setting. */
int64_t confirm_replica_count(void);

/* Whether writes must be refused for want of replicas. It also brings the other gates up to date. */
bool confirm_review(void);
/* A replica has acknowledged more. */
void confirm_take_acknowledgements(void);

/* Changes of role. A promotion that comes here has not been fenced. */
void confirm_demoted(void);
void confirm_promoted(void);
/* This node's data is no longer that of its shard. */
void confirm_leave_shard(void);
/* REPLICAOF NO ONE, after any change of role: the operator vouches for this node's data. */
void confirm_override(bool was_replica);

/* A stalled master feeds nobody, but any fenced node feeds the candidate that fenced it. */
typedef enum { SYNC_AS_USUAL, SYNC_REFUSED, SYNC_IN_ANY_CASE } sync_ruling;
sync_ruling confirm_rule_on_sync(const client *follower);

/* A Sentinel or the cluster will fence this shard's failovers. */
void confirm_set_watched(void);
/* Whether this master cannot serve, and knows of no other that does. */
bool confirm_counts_as_down(void);

/* Serves REPLCONF FOLLOWER, FENCE, TAKEOVER and WATCHED. False, with no reply, if it is none of them. */
bool confirm_serve_replconf(call *c);
