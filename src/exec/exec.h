/* The one path that every command takes, whether it comes from a socket, the AOF, the master, EXEC or a script. */
#pragma once

#include "exec/admit.h"

typedef struct {
    uint64_t commands;
} exec_counters;

extern exec_counters exec_stats;

/* The row for request.command. There is at least one word. */
static inline command *exec_find_command(const client *c, const slice *argv, size_t argc) {
    command *top = unlikely(c->flags & CLIENT_REPLAY) ? command_find_for_replay(argv[0]) : command_find(argv[0]);
    return command_resolve(top, argv, argc);
}

/* Reads the clocks. Call it before a run of exec_request calls with no waiting in between. */
void exec_begin_batch(void);

/* Admits the command, runs or queues it, commits, and serves the readers that it made ready. The answer, or the
 * refusal, is in c->reply. After POSTPONED nothing has happened. */
verdict exec_request(client *c, const request *r);

/* Runs one command on behalf of EXEC or a script, whose commit it shares. The caller has admitted it. */
void exec_nested(client *c, const request *r);

/* The same, for a key that no client is to know of: its changes raise no signal. */
void exec_nested_quietly(client *c, const request *r);

/* Admits and runs a blocked command again, with its own commit. */
void exec_woken(client *c, const request *r, const slice *key);

/* Ends its wait and its transaction, and frees what the client holds, but not `c` itself. */
void client_destroy(client *c);

/* The command that is running, outermost, or NULL. */
const call *exec_current(void);
/* Whether that is an EXEC, so that more of its writes may follow. */
static inline bool exec_in_transaction(void) {
    return exec_current() && (exec_current()->client->flags & CLIENT_IN_MULTI);
}

/* Serves the event loop once, without waiting, from inside something long: a load or a busy script. The caller has
 * closed GATE_LOADING or GATE_BUSY. No timer runs, no reader is woken and no client is freed meanwhile. */
void exec_yield(void);
bool exec_is_yielding(void);
/* `serve` does the turn of the loop for exec_yield. */
void exec_set_yield(void (*serve)(void));
