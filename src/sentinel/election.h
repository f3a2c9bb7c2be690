/* Epochs, the quorum that holds a master down, and votes for who fails it over. */
#pragma once

#include "sentinel/model.h"

/* The epoch is the Sentinel's. The shard is the one whose script hears of it. */
void sentinel_adopt_epoch(shard *sh, int64_t epoch);
/* False if there is none left. */
bool sentinel_next_epoch(shard *sh);

/* Gives this epoch's vote to `candidate`, if it is still free and can be saved. Returns whether it did. */
bool shard_vote(shard *sh, slice candidate, int64_t epoch);
/* It starts no failover for twice the failover-timeout, and a little more at random. */
void shard_hold_off(shard *sh);
bool shard_won_election(const shard *sh);
/* Votes that a leader needs apart from the quorum: of all known Sentinels, dead ones included. */
static inline size_t shard_majority(const shard *sh) { return (sh->peer_count + 1) / 2 + 1; }

/* While the master is down here, asks the peers whether it is for them, and during a failover for their votes. */
void shard_ask_peers(shard *sh, bool at_once);
void shard_judge_agreement(shard *sh);

typedef struct {
    bool is_down;
    const char *voted_for;
    int64_t vote_epoch;
} peer_answer;

/* SENTINEL IS-MASTER-DOWN-BY-ADDR. A vote is on disk before this returns it. */
peer_answer sentinel_answer_peer(sentinel *s, slice host, int64_t port, int64_t epoch, slice candidate);
