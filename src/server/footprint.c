#include "server/footprint.h"

#include "db/keyspace.h"
#include "persist/persist.h"
#include "repl/repl.h"
#include "script/script.h"
#include "server/host.h"

static double ratio_of(size_t part, size_t whole) { return whole ? (double)part / (double)whole : 0; }
static size_t beyond(size_t total, size_t part) { return total - min_size(total, part); }

static memory_excess excess_of(size_t outer, size_t inner) {
    return (memory_excess){ratio_of(outer, inner), (int64_t)outer - (int64_t)inner};
}

footprint footprint_measure(void) {
    footprint f = {.used = mem_used(),
                   .peak = stats_peak_memory(),
                   .startup = stats_startup_memory(),
                   .resident = host_resident_bytes(),
                   .backlog = repl_backlog_bytes(),
                   .aof_buffer = persist_buffer_bytes(),
                   .scripts = script_cache_bytes() + script_library_bytes(),
                   .clients = stats_of_clients(),
                   .allocator = mem_read_allocator_stats()};
    if (f.allocator.allocated == 0)
        f.allocator = (mem_allocator_stats){.allocated = f.used, .active = f.resident, .resident = f.resident};
    f.overhead = f.startup + f.backlog + f.aof_buffer + f.scripts + f.clients.normal_bytes + f.clients.replica_bytes;
    for (int i = 0; i < live_keyspace.count; i++) {
        db_overhead tables = db_measure_overhead(live_db(i));
        f.overhead += tables.key_bytes + tables.expiry_bytes;
        f.keys += db_size(live_db(i));
    }
    f.overhead = min_size(f.overhead, f.used);
    f.dataset = f.used - f.overhead;
    f.bytes_per_key = f.keys ? beyond(f.used, f.startup) / f.keys : 0;
    f.peak_percent = 100 * ratio_of(f.used, f.peak);
    f.dataset_percent = 100 * ratio_of(f.dataset, beyond(f.used, f.startup));
    f.allocator_fragmentation = excess_of(f.allocator.active, f.allocator.allocated);
    f.allocator_resident = excess_of(f.allocator.resident, f.allocator.active);
    f.outside_allocator = excess_of(f.resident, f.allocator.resident);
    f.fragmentation = excess_of(f.resident, f.used);
    return f;
}
