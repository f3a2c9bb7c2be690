/* Data nodes that confirm their writes, for the simulations of Sentinel and of the cluster. They keep the server's own
 * ledgers and draw its own conclusions, but read each other's state where the server would ask. The simulation says who
 * follows whom and who reaches whom, and the model takes one small step at a time. */
#pragma once

#include "repl/confirm/ledger.h"

enum { MODEL_NODES = 16, MODEL_NO_MASTER = -1 };

typedef struct {
    bool is_up;
    int master;
    standing self;
    int32_t newest_write;
    uint64_t roster_step;
    bool roster_confirmed;
    enum { BID_NONE, BID_ASKING, BID_FENCING } bid;
    ballot ballot;
    int64_t bid_until;
} model_node;

typedef struct {
    size_t count; /* 0 while it is off */
    model_node nodes[MODEL_NODES];
    bool (*reach)(int a, int b);
    member_id last_id;
    buf writes;
} confirm_model;

extern confirm_model model;

/* Node i is in shard i % shards, whose first node is its master. */
void model_begin(size_t nodes, size_t shards, uint64_t needed, bool (*reach)(int a, int b));
void model_end(void);
/* For a node that runs. Returns whether a takeover has just made it the master. */
bool model_step(int node, bool takes_writes, int64_t now);

/* MODEL_NO_MASTER promotes it with no fence. */
void model_follow(int node, int master, int64_t now);
void model_take_over(int node, int64_t until);
void model_stop(int node);
void model_start(int node);
/* For a node that is down. It does nothing where the promise would not cover the loss. */
void model_wipe(int node);

bool model_is_following(int node);
bool model_counts_as_down(int node);
bool model_confirms(int node);
/* Of the writes that its shard has confirmed, how many it lacks, and how many it has. */
size_t model_lost_writes(int node);
size_t model_kept_writes(int node);
