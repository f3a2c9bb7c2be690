#include "cmd/setup.h"
#include "exec/upkeep.h"
#include "net/net.h"
#include "persist/persist.h"
#include "rdb/snapshot.h"
#include "script/script.h"
#include "server/wiring.h"

void persist_wire(void) {
    rdb_set_script_cache((rdb_script_cache){.add = script_cache_add, .each = script_cache_each});
    database_on_flushall(persist_after_flushall);
    net_set_barrier(persist_flush);
    upkeep_exempt_memory(persist_buffer_bytes);
}
