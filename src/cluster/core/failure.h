/* Failure detection: pings, suspicion, reports, and whether the cluster is up. */
#pragma once

#include "cluster/core/view.h"

/* Dials, pings and suspects. */
void cluster_tick_failures(cluster *c);

/* A PONG on the link that we dialled. */
void cluster_hear_pong(cluster *c, cluster_node *n);
/* What `sender` gossips about `n`. */
void cluster_hear_opinion(cluster *c, cluster_node *sender, cluster_node *n, const gossip_entry *entry);
void cluster_hear_fail(cluster *c, const cluster_node *sender, const packet *p);

/* Those that are still in force. */
unsigned cluster_count_reports(const cluster *c, cluster_node *n);

/* Sets `is_up`. */
void cluster_judge_health(cluster *c);
