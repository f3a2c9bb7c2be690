/* Events: each is logged, and published on the channel of its name. */
#pragma once

#include "sentinel/model.h"

/* With a shard, an event of LEVEL_WARNING also goes to its notification script. With no name it is only logged. */
void sentinel_event(sentinel *s, const shard *about, log_level level, const char *name, const char *format, ...)
    PRINTF_LIKE(5, 6);

/* The text is the instance, and then the details. */
void instance_event(const instance *i, log_level level, const char *name, const char *details, ...) PRINTF_LIKE(4, 5);
void instance_alert(const instance *i, const char *name);
void instance_note(const instance *i, const char *name);

/* The master's name, a replica's address or a peer's ID. */
void instance_add_name(const instance *i, buf *out);

/* Runs the client-reconfig-script, if there is one. `role` is "leader" or "observer". */
void shard_tell_clients(const shard *sh, const char *role, const endpoint *from, const endpoint *to);
