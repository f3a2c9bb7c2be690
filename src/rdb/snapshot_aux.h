/* What the writer and the reader of snapshots share: the AUX fields that both know. */
#pragma once

#include "rdb/snapshot.h"

#define AUX_REDIS_VERSION "redis-ver"
#define AUX_REPLICATION_ID "repl-id"
#define AUX_REPLICATION_OFFSET "repl-offset"
#define AUX_REPLICATION_DB "repl-stream-db"
#define AUX_SCRIPT "lua"

extern rdb_script_cache rdb_scripts;
