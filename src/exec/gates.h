/* The conditions under which commands are refused. Whoever owns a condition closes and opens its gate. */
#pragma once

#include "exec/call.h"
#include "exec/role.h"

typedef enum {
    GATE_LOADING = 1 << 0,
    GATE_BUSY = 1 << 1,            /* a script has passed its time limit */
    GATE_REPLICA = 1 << 2,         /* writes may be refused. To learn the role, ask exec/role.h */
    GATE_MASTER_DOWN = 1 << 3,     /* and no working link to it */
    GATE_SNAPSHOT_FAILED = 1 << 4, /* the last save failed; the settings decide whether that stops writes */
    GATE_AOF_FAILED = 1 << 5,
    GATE_TOO_FEW_REPLICAS = 1 << 6,
    GATE_PAUSED = 1 << 7, /* these two belong to exec/pause */
    GATE_PAUSED_ALL = 1 << 8,
    GATE_KEY_HELD = 1 << 13, /* exec/key_hold */
    GATE_ROUTED = 1 << 12,   /* cluster mode: another node may have to serve it */
    GATE_OVERDUE = 1 << 16,  /* these three belong to repl/confirm: some writes are past their time to be confirmed */
    GATE_STALLED = 1 << 17,  /* this master may lack confirmed writes */
    GATE_COUNTS_AS_DOWN = 1 << 18, /* and should be failed over */
} gate;

enum { GATES_THAT_POSTPONE = GATE_PAUSED | GATE_PAUSED_ALL | GATE_KEY_HELD };

extern unsigned gates_closed;

void gate_set(gate which, bool closed);
static inline bool gate_is_closed(gate which) { return (gates_closed & which) != 0; }
/* Closes GATE_AOF_FAILED with the errno that the refusal names, or opens it with 0. */
void gate_set_aof_error(int error);

/* A quick test: if true, no condition of the server or the client stands in a command's way. */
static inline bool gates_are_open_but(const client *c, unsigned closed) {
    return gates_closed == closed && !settings.maxmemory && !c->subscriptions && c->user->unrestricted &&
           !client_must_authenticate(c);
}
static inline bool gates_are_all_open(const client *c) { return gates_are_open_but(c, 0); }

/* How keys expire for ordinary clients, given this server's role. */
static inline expiry_mode gate_expiry_mode(void) { return role_is_replica() ? EXPIRY_HIDE : EXPIRY_DELETE; }

/* The error that a write gets now, or NULL: read-only replica, failing disk, too few replicas. */
const char *gate_write_refusal(void);
/* The part of that which is the disk's. */
const char *gate_disk_refusal(void);
bool gate_snapshot_stops_writes(void);
