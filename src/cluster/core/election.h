/* Failover: standing for election, voting, and handing over on request.
 *
 * A candidate passes through WAITING, in which better replicas get ahead, and ASKING. Every way in goes through
 * `ask_for_votes`, which alone spends an epoch; every way out, won, lost or overtaken, goes through `leave_race`. */
#pragma once

#include "cluster/core/view.h"

typedef enum { HANDOVER_PLAIN, HANDOVER_FORCE, HANDOVER_TAKEOVER } handover_kind;

/* CLUSTER FAILOVER, on a replica that knows its master. */
void cluster_start_handover(cluster *c, handover_kind kind);
/* For a change of our role or master: old votes and offsets must count for nothing after it. */
void cluster_end_failovers(cluster *c);

/* The host's verdict in ELECTION_FENCING, which it gives by `election.due`. If the phase ends first, the host stops. */
void cluster_end_fencing(cluster *c, bool is_promoted);

void cluster_hear_handover_request(cluster *c, cluster_node *sender);
void cluster_hear_pause(cluster *c, const cluster_node *sender, const packet *p);
/* `link` brought the request. */
void cluster_hear_vote_request(cluster *c, cluster_link *link, cluster_node *sender, const packet *p);
void cluster_hear_vote(cluster *c, cluster_node *sender, const packet *p);
/* A master holds this config epoch. */
void cluster_election_hear_epoch(cluster *c, uint64_t epoch);

/* Takes whichever steps are due. */
void cluster_advance_failovers(cluster *c);
void cluster_tick_failovers(cluster *c);
