/* The replicas that this server feeds: what each has said of itself, its transfer, its output and its progress. */
#pragma once

#include "exec/call.h"

/* What REPLCONF tells of a connection. The setters that can fail have replied with the error. */
bool replica_set_port(call *c, size_t at);
bool replica_set_address(call *c, size_t at);
bool replica_add_capability(call *c, size_t at);
bool replica_set_snapshot_only(call *c, size_t at);
/* Who it is in the shard's ledger; 0 if it has not said. */
bool replica_set_node_id(call *c, uint64_t id);
uint64_t replica_node_id(const client *c);

/* What REPLCONF ACK says of an offset, and what its FACK does. */
typedef enum { REPLICA_HAS_IT, REPLICA_SYNCED_IT, REPLICA_PROMISES } replica_promise;
/* Returns whether `c` is a replica that has confirmed more than before. */
bool replica_acknowledge(client *c, uint64_t offset, replica_promise promise);

/* Turns the caller of SYNC or PSYNC into a replica. The history must be shared. */
void replicas_admit(call *c);
void replicas_drop_all(void);

/* Makes them send what the history has gained. */
void replicas_rouse(void);
/* Starts the transfer that some are waiting for, if it can start now. Never call it inside a command. */
void replicas_finish_turn(void);
/* Timeouts and keep-alives. */
void replicas_tick(void);
/* Writes what each socket takes without waiting. */
void replicas_flush(void);

typedef struct {
    chain *at;
    const char *address, *state;
    const char *own_address; /* this server's, as that replica's peers would reach it */
    uint64_t id;             /* if it has told none, one that follows from its address */
    int port;
    bool online;
    bool caught_up; /* it has every write, as far as it can tell us */
    uint64_t acknowledged;
    int64_t lag_seconds;
} replica_status;

/* Moves to the next replica that follows the stream; all zero stands before the first. */
bool replicas_next(replica_status *status);
/* Asks them to acknowledge, unless nothing has been written since the last time. */
void replicas_ask_once(void);

/* The most output that waits for any one of them. */
size_t replicas_most_unsent(void);

size_t replicas_count(void);
/* How many have confirmed `offset`. */
size_t replicas_count_at(uint64_t offset, replica_promise promise);
/* Opens or closes the gates of min-replicas-to-write and confirm-replicas. */
void replicas_check_quorum(void);

void replicas_reply_role(reply *out);
void replicas_info(buf *out);
uint64_t replicas_output_bytes(void);
void replicas_stats_info(buf *out);
void replicas_reset_stats(void);
