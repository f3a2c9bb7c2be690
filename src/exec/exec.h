/* The one path that every command takes, whether it comes from a socket, the AOF, the master, EXEC or a script. */
#pragma once

#include "exec/call.h"

typedef struct {
    const slice *argv;
    size_t argc;
    slice raw;        /* the same as well-formed RESP, or empty */
    command *command; /* from exec_find_command; NULL if unknown */
} request;

typedef struct {
    uint64_t commands;
} exec_counters;

extern exec_counters exec_stats;

static inline command *exec_find_command(const client *c, slice name) {
    return unlikely(c->flags & CLIENT_REPLAY) ? command_find_for_replay(name) : command_find(name);
}

/* Reads the clocks. Call it before a run of exec_request calls with no waiting in between. */
void exec_begin_batch(void);

/* Applies the gates, runs or queues the command, commits, and serves the readers that it made ready. The answer is in
 * c->reply. `r` has at least one argument. */
void exec_request(client *c, const request *r);

/* Runs one command on behalf of EXEC or a script, whose commit it shares. The caller has applied the gates. */
void exec_nested(client *c, const request *r);

/* Runs a blocked command again, with its own commit. */
void exec_woken(client *c, const request *r, const slice *key);

/* Ends its wait and its transaction, and frees what the client holds, but not `c` itself. */
void client_destroy(client *c);

/* The command that is running, outermost, or NULL. */
const call *exec_current(void);

/* Serves the event loop once, without waiting, from inside something long: a load or a busy script. The caller has
 * closed GATE_LOADING or GATE_BUSY. No timer runs, no reader is woken and no client is freed meanwhile. */
void exec_yield(void);
bool exec_is_yielding(void);
/* `serve` does the turn of the loop for exec_yield. */
void exec_set_yield(void (*serve)(void));
