/* MIGRATE. Its two ways of sending are in migrate_whole.h and stream_departure.h. */
#pragma once

#include "exec/call.h"

void migrate_command(call *c);
void migrate_find_keys(const slice *argv, size_t argc, key_visitor *visitor);
void migrate_hide_secrets(slice *argv, size_t argc);

/* Connections to targets are kept for a while after their last use. migrate_tick closes the idle ones. */
size_t migrate_cached_sockets(void);
void migrate_tick(void);
