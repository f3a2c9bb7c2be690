/* This node's part in its shard: its ledger and the notes that carry it, its promise, and whom it follows and feeds. */
#pragma once

#include "exec/call.h"
#include "repl/confirm/ledger.h"

typedef struct {
    int64_t replicas, timeout_ms;
} confirm_setting_values;

extern confirm_setting_values confirm_settings;
static inline bool confirm_is_on(void) { return confirm_settings.replicas > 0; }

void node_setup(void);
member_id node_own_id(void);
/* That of the live data. Whoever changes it on a master publishes it. */
ledger *node_ledger(void);
ballot node_promise(void);
void node_get_standing(standing *s);
void node_set_bidding(bool on);

/* Whether it is a master in a term of its own, and has promised nothing later. Any other master is *stalled*. */
bool node_is_serving(void);

/* These take the next step, and send it to the AOF and the replicas: with the whole ledger, or alone. With
 * `holds_readers`, it counts as a write to every key. Not inside a script. */
void node_publish_ledger(bool holds_readers);
void node_publish_step(void);

/* A ballot of its own, above `highest` and every other that it knows of. */
ballot node_next_ballot(ballot highest);
/* For a master. The ballot is above its promise. */
void node_begin_term(ballot b, bool holds_readers);
/* The same without asking anyone. It founds a shard if there is none, and may start the roster afresh. */
void node_begin_term_by_hand(bool keeps_roster);
/* Leaves the shard, as a new process would have. A master tells its replicas. */
void node_forget_shard(void);

/* Takes no data from an earlier term from now on, and breaks the links that might bring some. Does nothing if it has
 * promised that much already. */
void node_promise_ballot(ballot b);

/* The replica's side of a handshake: what it sends with REPLCONF FOLLOWER, and whether it goes on after the answer. */
void node_introduce(buf *out);
bool node_may_follow(slice answer);
/* The master's side. `theirs` is set. False if the words make no sense. */
bool node_meet_follower(slice introduction, standing *theirs);
/* Whether a follower is the candidate that this node is fenced for, which may take its data whatever else holds. */
bool node_is_fenced_for(member_id follower);
/* Whether a follower has shown a promise above this master's term, since the last call. */
bool node_take_sign_of_fence(void);
/* Whether it has learnt that the shard has data which it lacks. */
bool node_is_behind(void);
void node_note_behind(const char *witness);
