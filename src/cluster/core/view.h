/* One node's view of its cluster: the nodes, and who owns each slot.
 *
 * Nothing in this folder reads a clock or touches a socket, a file or a key. A *host* hands in time and messages
 * (core/logic.h) and carries out what the view then says, so the server and the simulation run the same code. Anyone
 * may read these structures; changes go through functions, which keep the counts right and note what must be saved. */
#pragma once

#include "cluster/core/packet.h"
#include "ds/chain.h"
#include "ds/table.h"

typedef struct cluster cluster;
typedef struct cluster_node cluster_node;

/* A bus connection. The host embeds it in its own structure. */
typedef struct {
    cluster_node *dialled; /* NULL if the peer dialled us */
    int64_t created_at;
    bool established; /* set by the host */
} cluster_link;

typedef struct {
    cluster_node *reporter;
    int64_t at;
} failure_report;

/* Times are those of cluster.now, and 0 is never. */
struct cluster_node {
    node_id id;
    bool takes_extensions;
    uint16_t flags;
    unsigned slot_count;
    cluster_link *link;
    int64_t ping_sent; /* the oldest that is unanswered */
    int64_t pong_received, heard_at;
    uint32_t report_count;
    node_address address;
    failure_report *reports;

    cluster_node *master; /* NULL for a master, and for a replica whose master we do not know */
    chain replicas, sibling;
    uint64_t config_epoch, offset;
    int64_t created_at, failed_at, orphaned_at;
    int64_t claimed_at;    /* when it last spoke, or was spoken of, as a master */
    int64_t deposed_at;    /* when we last voted for one of its replicas */
    uint64_t voted_for_us; /* in the election of this epoch */
    char *hostname;        /* or NULL */
};

typedef struct {
    uint64_t offset;
    bool linked;      /* a replica that is applying its master's stream */
    int64_t heard_at; /* the last of that stream; 0 if this master has sent none */
    bool is_unfit;    /* it lacks a write of that stream, or cannot store them */
    bool must_fence;  /* a replica whose shard confirms writes: see ELECTION_FENCING */
    bool is_stalled;  /* a master that may lack confirmed writes, and serves nothing */
} cluster_replication;

/* None of these may call back into the logic. */
typedef struct {
    /* Starts to connect. NULL if that fails at once. */
    cluster_link *(*dial)(cluster *c, const node_address *address);
    /* Queues a message. It must not leave while `unsaved` is SAVE_BEFORE_SENDING. */
    void (*send)(cluster *c, cluster_link *link, slice bytes);
    /* The logic has let go of the link. It must stay readable until the message that is being handled is done. */
    void (*hang_up)(cluster *c, cluster_link *link);
    void (*link_ip)(cluster *c, cluster_link *link, bool our_end, char ip[NODE_IP_SIZE]);
    cluster_replication (*replication)(cluster *c);
} cluster_host;

typedef struct {
    node_address address; /* with an IP only if one is announced */
    const char *hostname; /* NULL or "" for none; copied */
    int64_t node_timeout, replication_ping_ms, validity_factor, migration_barrier;
    bool needs_full_coverage, no_failover, allows_migration, uses_tls;
} cluster_options;

typedef enum {
    SAVED,
    SAVE_SOON,          /* news of other nodes, which they would repeat */
    SAVE_BEFORE_SENDING /* a promise of ours: a vote, an epoch, our role or our slots */
} cluster_saving;

/* While FENCING the votes are won. The host makes sure of every confirmed write, and calls cluster_end_fencing. */
typedef enum { ELECTION_NONE, ELECTION_WAITING, ELECTION_ASKING, ELECTION_FENCING, ELECTION_LOST } election_phase;

typedef struct {
    election_phase phase;
    int64_t due; /* the end of the phase */
    uint64_t epoch;
    unsigned rank, votes;
} cluster_election;

/* A manual failover, on either side. */
typedef struct {
    int64_t until; /* 0 if there is none */
    /* On the master. While `paused`, the host must keep its offset still. */
    cluster_node *successor;
    bool paused;
    /* On the replica. */
    bool has_asked, knows_offset, may_stand;
    uint64_t master_offset;
} cluster_handover;

typedef struct {
    node_id id;
    int64_t until;
} cluster_ban;

struct cluster {
    const cluster_host *host;
    cluster_options options;
    /* Set by the host before each call. `now` is in ms and never steps; adding `unix_shift` gives Unix time. */
    int64_t now, unix_shift;

    cluster_node *myself;
    cluster_node **nodes;
    size_t node_count, suspect_count;
    table by_id;
    cluster_ban *bans;
    size_t ban_count;
    uint64_t current_epoch, last_vote_epoch;

    bool is_up, was_stalled;
    int64_t started_at, ticked_at, in_minority_at, routine_ping_at, announce_at, announced_at;
    int64_t resign_at; /* when a stalled master next declares itself failed */
    cluster_election election;
    const char *obstacle; /* to standing for election, as last logged */
    cluster_handover handover;
    int64_t earlier_heard_at; /* the last of the streams of this shard's earlier masters, or 0 */
    uint64_t sent[PACKET_TYPE_COUNT], received[PACKET_TYPE_COUNT];
    buf gossip, extensions, encoded; /* scratch */

    /* What the host has to act on, and to reset. It also follows `myself->master` and `handover.paused`. */
    cluster_saving unsaved;
    bool routes_changed, has_lost_slots;
    slot_set lost_slots; /* taken from this master by a claim: their keys must go */

    bool unsettled;
    unsigned assigned_count, open_count;
    slot_set shard_slots; /* what this node, or its master, claims */
    slot_set disclaimed;  /* their owners no longer claim them, so any claim wins */
    slot_set importing;
    cluster_node *owner[SLOT_COUNT];
    cluster_node *partner[SLOT_COUNT]; /* of an open slot: where it comes from if `importing`, or else where it goes */
};

/* `c` must be all zero. It has no `myself` until cluster_add_node or cluster_load gives it one. */
void cluster_init(cluster *c, const cluster_host *host, int64_t now);
void cluster_free(cluster *c);
/* Takes the options, and shows them on `myself` once that exists. */
void cluster_configure(cluster *c, const cluster_options *options);
void cluster_changed(cluster *c, cluster_saving saving);

/* It never wraps, whatever epoch a peer or the file has brought. */
static inline uint64_t cluster_next_epoch(const cluster *c) {
    return c->current_epoch + (c->current_epoch < UINT64_MAX);
}

static inline bool node_is_master(const cluster_node *n) { return n->flags & NODE_MASTER; }
static inline bool node_is_voter(const cluster_node *n) { return n->slot_count > 0; }
static inline bool node_is_connected(const cluster_node *n) { return n->link && n->link->established; }
/* Its master, or else itself. */
static inline cluster_node *node_leader(cluster_node *n) { return n->master ? n->master : n; }
static inline cluster_node *node_replica_at(chain *link) {
    return link ? container_of(link, cluster_node, sibling) : NULL;
}
#define node_each_replica(replica, of)                                                                                 \
    for (cluster_node * (replica) = node_replica_at(chain_first(&(of)->replicas)); (replica);                          \
         (replica) = node_replica_at(chain_next(&(of)->replicas, &(replica)->sibling)))
/* The body must not add or remove nodes. */
#define cluster_each_node(n, c)                                                                                        \
    for (cluster_node * (n), **n##_at = (c)->nodes;                                                                    \
         n##_at && n##_at < (c)->nodes + (c)->node_count && ((n) = *n##_at); n##_at++)
unsigned node_count_replicas(const cluster_node *n, unsigned without_flags);

static inline cluster_node *cluster_find(const cluster *c, slice id) { return table_find(&c->by_id, id); }
/* The ID must be free. */
cluster_node *cluster_add_node(cluster *c, const node_id *id, unsigned flags);
void cluster_rename_node(cluster *c, cluster_node *n, const node_id *id);
void cluster_remove_node(cluster *c, cluster_node *n);
void cluster_drop_link(cluster *c, cluster_node *n);
void cluster_set_hostname(cluster_node *n, slice hostname);
/* NODE_SUSPECTED, NODE_FAILED or 0. */
void cluster_set_doubt(cluster *c, cluster_node *n, unsigned doubt);
void node_withdraw_report(cluster_node *n, const cluster_node *reporter);

void cluster_make_master(cluster *c, cluster_node *n);
/* It loses its slots. `master` may be NULL. */
void cluster_make_replica(cluster *c, cluster_node *n, cluster_node *master);

/* `n` is a master, or NULL to free the slot. */
void cluster_set_owner(cluster *c, unsigned slot, cluster_node *n);
void cluster_free_slots_of(cluster *c, const cluster_node *n);
void cluster_set_disclaimed(cluster *c, unsigned slot, bool disclaimed);
/* Those that it owns and still claims. */
void cluster_slots_of(const cluster *c, const cluster_node *n, slot_set *out);
static inline bool cluster_claims_nothing(const cluster *c) { return slot_set_next(&c->shard_slots, 0) == SLOT_COUNT; }
/* The last of the slots from `first` on that share its owner. */
unsigned cluster_run_end(const cluster *c, unsigned first);

/* A NULL partner makes the slot stable. */
void cluster_open_slot(cluster *c, unsigned slot, cluster_node *partner, bool importing);
/* With a NULL partner, all of them. */
void cluster_close_slots(cluster *c, const cluster_node *only_with);
static inline bool cluster_is_importing(const cluster *c, unsigned slot) { return slot_set_has(&c->importing, slot); }
static inline cluster_node *cluster_migrating_to(const cluster *c, unsigned slot) {
    return c->open_count && !cluster_is_importing(c, slot) ? c->partner[slot] : NULL;
}

typedef struct {
    unsigned voters, reachable_voters, suspected_slots, failed_slots;
} cluster_census;
cluster_census cluster_take_census(const cluster *c);
static inline unsigned cluster_majority(const cluster *c) { return cluster_take_census(c).voters / 2 + 1; }
