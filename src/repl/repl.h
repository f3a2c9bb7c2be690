/* Replication, as the rest of the server sees it. */
#pragma once

#include "base/buf.h"

/* Registers REPLICAOF, PSYNC, WAIT and the rest, and the hooks of their settings. */
void repl_setup(void);
/* After the settings are read and before the data is loaded: takes the role that they name. */
void repl_start(void);

/* Changes of role, as by REPLICAOF. Following drops this server's replicas and any earlier link, even to the same
 * master. Promoting a master does nothing. */
void repl_follow(slice host, int port);
void repl_promote(void);

/* Timeouts, pings, reconnecting, starting transfers. Call it `hz` times a second. */
void repl_tick(void);
/* At the end of each turn of the loop, before output is sent. */
void repl_finish_turn(void);
/* Sends replicas what they can take at once. */
void repl_shutdown(void);

/* DEBUG CHANGE-REPL-ID. */
void repl_change_id(void);

/* The lines of INFO replication, and the sync_* lines of INFO stats, each ending in CRLF. */
void repl_info(buf *out);
void repl_stats_info(buf *out);
void repl_reset_stats(void);

/* The shared buffer: the part that is the backlog, and the part beyond it that only slow replicas hold. */
size_t repl_backlog_bytes(void);
size_t repl_replica_bytes(void);
