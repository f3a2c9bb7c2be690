/* The master's command stream, as a replica applies it: the position reached, acknowledgements, and what is passed on.
 *
 * A 5.0 master's bytes become this server's history unchanged, so IDs and offsets hold along a chain. A newer master
 * uses words that a 5.0 replica would skip in silence, and those bytes are never passed on. If a replica attaches here
 * under such a master, this server begins a history of its own and fills it with its own effects. */
#pragma once

#include "client/client.h"
#include "repl/fitness.h"
#include "repl/position.h"
#include "wire/wire.h"

/* Changes of role. A master that turns replica offers its own history as its position. */
void upstream_begin(void);
void upstream_end(void);

/* NULL if the data continues no master's stream. */
const repl_position *upstream_position(void);
fitness upstream_fitness(void);
/* For data that continues nothing any more. It drops this server's replicas. */
void upstream_forget(void);
/* For data that came whole from a snapshot. It drops this server's replicas. */
void upstream_restart(const repl_position *position);
/* The master goes on from our position, under `id` if that is not NULL. */
void upstream_continue(const char *id);
/* Set it before upstream_continue and upstream_attach. */
void upstream_set_master_version(int major);

/* Applies the commands that arrive on `w`, which it takes over, starting with `unread`. `lost` is called when the
 * connection ends. */
void upstream_attach(wire *w, slice unread, void (*lost)(void));
/* The connection, or NULL. */
client *upstream_client(void);
/* What has arrived on it and is not yet part of the position. */
size_t upstream_unapplied_bytes(void);
/* Counts what has been applied. */
extern uint64_t upstream_input_bytes;
/* Sends REPLCONF ACK once what has been applied is in the AOF, unless the data or the AOF lacks something. */
void upstream_acknowledge(void);

/* Makes the history fit to be offered to one more replica. */
void upstream_prepare_to_feed(void);
/* Sends another when the AOF has caught up with an earlier one. */
void upstream_finish_turn(void);
