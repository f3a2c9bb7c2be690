/* A client's queued commands and watched keys. */
#pragma once

#include "exec/exec.h"

void multi_begin(client *c);
/* Copies the request. */
void multi_queue(client *c, const request *r);
/* Runs the queue and replies, or replies why not. It ends the transaction and the watches, as multi_discard does. */
void multi_exec(call *c);
/* Answers a request that admission has just refused inside MULTI, which dooms the transaction. From redis-compat 6.2
 * on, an EXEC that cannot run now also ends it. */
void multi_refuse(client *c, const command *cmd, verdict why);
void multi_discard(client *c);

/* Whether the running command is part of a transaction that has written, and has more commands after this one. */
bool multi_is_half_done(void);

/* The words of a request stay valid until the queue changes, but not the array of them. */
void multi_each_queued(const client *c, void (*visit)(void *context, const request *r), void *context);
/* The CMD_* flags of all the queued commands together. */
unsigned multi_queued_flags(const client *c);
size_t multi_queued_count(const client *c);
size_t multi_queued_bytes(const client *c);
