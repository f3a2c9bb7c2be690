/* Replication, as the rest of the server sees it. */
#pragma once

#include "exec/feature.h"

extern const feature repl_feature;

/* Changes of role, as by REPLICAOF. Following drops this server's replicas and any earlier link, even to the same
 * master. Promoting a master does nothing. */
void repl_follow(slice host, int port);
void repl_promote(void);
/* The same for a takeover, which sees to the term itself. */
void repl_switch_master(slice host, int port);
void repl_assume_master_role(void);
/* Makes its replicas, and its own link, connect again. */
void repl_renew_links(void);

/* False for a replica that lacks a write or cannot store them, and so must not be chosen as the next master. */
bool repl_is_fit(void);
/* Whether a replica has yet to confirm a write. If so, it is asked to. */
bool repl_replicas_lag(void);

/* DEBUG CHANGE-REPL-ID. */
void repl_change_id(void);

/* The sync_* lines of INFO stats, each ending in CRLF. */
void repl_stats_info(buf *out);

/* The shared buffer: the part that is the backlog, and the part beyond it that only slow replicas hold. */
size_t repl_backlog_bytes(void);
size_t repl_replica_bytes(void);
