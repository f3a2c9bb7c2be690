/* The conditions under which commands are refused. Whoever owns a condition closes and opens its gate. */
#pragma once

#include "exec/call.h"

typedef enum {
    GATE_LOADING = 1 << 0,
    GATE_BUSY = 1 << 1,            /* a script has passed its time limit */
    GATE_REPLICA = 1 << 2,         /* this server has a master */
    GATE_MASTER_DOWN = 1 << 3,     /* and no working link to it */
    GATE_SNAPSHOT_FAILED = 1 << 4, /* the last save failed; the settings decide whether that stops writes */
    GATE_AOF_FAILED = 1 << 5,
    GATE_TOO_FEW_REPLICAS = 1 << 6
} gate;

extern unsigned gates_closed;

void gate_set(gate which, bool closed);
static inline bool gate_is_closed(gate which) { return (gates_closed & which) != 0; }
/* Closes GATE_AOF_FAILED with the errno that the refusal names, or opens it with 0. */
void gate_set_aof_error(int error);

/* A quick test: if true, gate_refusal would refuse this client nothing. */
static inline bool gates_are_all_open(const client *c) {
    return !gates_closed && !settings.maxmemory && !c->subscriptions && !client_must_authenticate(c);
}

/* How keys expire for ordinary clients, given this server's role. */
static inline expiry_mode gate_expiry_mode(void) { return gate_is_closed(GATE_REPLICA) ? EXPIRY_HIDE : EXPIRY_DELETE; }

/* The error for a request that may not run now, or NULL. Under maxmemory it evicts first. */
const char *gate_refusal(client *c, const command *cmd, const slice *argv, size_t argc);
/* The part of that which concerns a write: read-only replica, failing disk, too few replicas. For scripts. */
const char *gate_write_refusal(void);
/* Whether a request must be refused while memory is full. */
bool gate_needs_memory(const command *cmd, const slice *argv, size_t argc);
/* For the handler of a CMD_WHILE_BUSY command: replies -BUSY and returns true if a script is busy. */
bool gate_refuse_if_busy(call *c);

#define ERR_OOM "OOM command not allowed when used memory > 'maxmemory'."

/* CLIENT PAUSE: until then (Unix ms) only replicas are served, and no key expires unasked or is evicted. */
void gate_pause_until(int64_t when);
int64_t gate_paused_until(void);
bool gate_is_paused(void);
