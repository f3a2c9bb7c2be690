/* Watching instances: PING and INFO, what follows from their replies, and who is down. */
#pragma once

#include "sentinel/model.h"

/* Dials, and sends what is due. This goes on in TILT. */
void instance_watch(instance *i);
/* Holds it down, or up again. */
void instance_judge(instance *i);

/* Sends INFO now. Returns its ticket, or 0. */
uint64_t instance_ask_info(instance *server);
/* The same, unless one is on its way or was sent in the last `period` ms. */
void instance_poll_info(instance *server, int64_t period);
void instance_take_info(instance *server, uint64_t ticket, slice text);

/* Whether its INFO names that master. */
bool instance_follows(const instance *server, const endpoint *master);
/* Up, a master in its own words, and those words are recent. */
bool shard_master_is_sound(const shard *sh);

/* Queues a change of role, up to its EXEC: to a replica of `master`, or with NULL to a master. */
void instance_queue_role(instance *server, const endpoint *master, void (*handler)(instance *, uint64_t, resp_cursor));
/* The whole change, and an INFO that shows its result. Returns the ticket of that, or 0. */
uint64_t instance_send_role(instance *server, const endpoint *master);
/* Has a replica with a ledger promote itself, once it has fenced the others. Returns the ticket of the INFO behind. */
uint64_t instance_send_takeover(instance *server, int64_t within_ms);
/* What follows any other change of role. */
void instance_finish_takeover(instance *server);
