/* A simulated cluster: the real logic and formats, under a made-up clock, network, disk and replication.
 *
 * Connections keep their order, as TCP does, and a cut holds their messages until it heals. A crash keeps only what
 * nodes.conf held. Each shard has a log of writes, which its replicas copy; an offset is a log's length. All chance
 * comes from base/random. The simulation panics if a slot ever has two owners in one epoch. */
#pragma once

#include "cluster/core/view.h"

typedef struct {
    uint32_t *items; /* a serial number times the count of shards, plus the shard */
    size_t count;
} sim_log;

typedef struct sim_node {
    cluster *view; /* NULL while it is down */
    size_t index;
    buf file;
    chain ends;
    int64_t tick_at, stalled_until;
    bool has_booted, was_replica, took_over, is_fencing;

    sim_log log;
    struct sim_node *source; /* the master that it replicates */
    bool linked, lags;       /* while it lags, it copies nothing */
    bool cannot_link;
    int64_t heard_at;
} sim_node;

typedef struct {
    size_t nodes, shards; /* node i starts in shard i % shards; with 0 shards, all start alone and empty */
    int64_t node_timeout, validity_factor;
    int64_t confirm_replicas; /* if not 0, the nodes also run confirm_model.h, which has data of its own */
} sim_shape;

typedef struct {
    sim_shape shape;
    sim_node *nodes;
    int64_t now, most_delay;
    bool writes_flow;
    /* With takeovers and imports, epochs are also taken without a vote. Only elected owners must then differ. */
    bool has_unvoted_epochs;
    uint64_t *confirmed; /* writes, by shard */
    uint64_t bytes_sent, messages_sent;
} simulation;

extern simulation sim;

void sim_start(sim_shape shape, uint64_t seed);
void sim_end(void);
void sim_run(int64_t ms);
/* Returns the ms that it took for `done` to hold, or -1. */
int64_t sim_run_until(bool (*done)(void), int64_t most_ms);

/* The node's view, with the time set, for a command. Follow it with sim_settle. */
cluster *sim_enter(sim_node *n);
void sim_settle(sim_node *n);
/* How `viewer` knows `n`, or NULL. */
cluster_node *sim_seen_by(const sim_node *viewer, const sim_node *n);
sim_node *sim_node_of(const cluster_node *seen);
node_address sim_address(const sim_node *n);

/* A quiet crash is a power cut: no peer is told that its connections have ended. */
void sim_crash(sim_node *n, bool quietly);
void sim_boot(sim_node *n);
/* One direction. */
void sim_cut(const sim_node *from, const sim_node *to);
void sim_isolate(const sim_node *n);
/* Ends all cuts, stalls and lags. */
void sim_heal(void);

/* The slot that a shard's writes go to. */
unsigned sim_home_slot(size_t shard);
/* The running master with the newest claim to the slot, or NULL. */
sim_node *sim_owner(unsigned slot);
/* Confirmed writes that the shard's owner does not have. */
uint64_t sim_lost_writes(size_t shard);
/* Why the running nodes are not all up and of one mind about nodes, roles and slots; NULL if they are. */
const char *sim_disagreement(void);
