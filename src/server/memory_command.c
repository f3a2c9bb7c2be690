/* MEMORY. */
#include <stdio.h>

#include "cluster/bus.h"
#include "config/compat.h"
#include "db/keyspace.h"
#include "exec/call.h"
#include "script/script.h"
#include "server/commands.h"
#include "server/footprint.h"

enum { USUAL_SAMPLES = 5, FIXED_STATS = 25, MEGABYTE = 1 << 20 };

static bool arg_samples(call *c, int64_t *samples) {
    for (size_t at = 3; at < c->argc; at += 2) {
        if (!arg_is(c, at, "samples") || at + 1 == c->argc) return call_fail(c, ERR_SYNTAX);
        if (!arg_int(c, at + 1, samples)) return false;
        if (*samples < 0) return call_fail(c, ERR_SYNTAX);
    }
    return true;
}

static void memory_usage(call *c) {
    int64_t samples = USUAL_SAMPLES;
    if (!arg_samples(c, &samples)) return;
    const object *o = db_find_raw(c->db, c->argv[2]);
    if (o) {
        reply_int(c->reply,
                  (int64_t)(object_memory(o, (size_t)samples) + db_measure_overhead(c->db).key_bytes / db_size(c->db)));
    } else {
        reply_null(c->reply);
    }
}

static void reply_size(reply *r, const char *name, size_t value) {
    reply_text(r, name);
    reply_int(r, (int64_t)value);
}

static void reply_fraction(reply *r, const char *name, double value) {
    reply_text(r, name);
    reply_double(r, value);
}

static void reply_excess(reply *r, const char *ratio_name, const char *bytes_name, memory_excess excess) {
    reply_fraction(r, ratio_name, excess.ratio);
    reply_text(r, bytes_name);
    reply_int(r, excess.bytes);
}

static size_t reply_databases(reply *r) {
    size_t count = 0;
    for (int i = 0; i < live_keyspace.count; i++) {
        if (db_size(live_db(i)) == 0) continue;
        char name[sizeof "db.-2147483648"];
        snprintf(name, sizeof name, "db.%d", i);
        reply_text(r, name);
        reply_map(r, 2);
        reply_size(r, "overhead.hashtable.main", db_measure_overhead(live_db(i)).key_bytes);
        reply_size(r, "overhead.hashtable.expires", db_measure_overhead(live_db(i)).expiry_bytes);
        count++;
    }
    return count;
}

/* Returns how many it has added. What this server has no use for is 0. */
static size_t reply_later_stats(reply *r, const footprint *f) {
    size_t tables = 0;
    for (int i = 0; i < live_keyspace.count; i++) tables += db_measure_overhead(live_db(i)).key_bytes;
    const struct {
        const char *name;
        size_t value;
    } stats[] = {{"replica.fullsync.buffer", 0},
                 {"clients.normal.shared", 0},
                 {"clients.normal.unshared", f->clients.normal_bytes},
                 {"cluster.links", bus_count_links().bytes},
                 {"functions.caches", script_library_bytes()},
                 {"script.VMs", script_vm_bytes()},
                 {"overhead.db.hashtable.lut", tables},
                 {"overhead.db.hashtable.rehashing", 0},
                 {"db.dict.rehashing.count", 0},
                 {"allocator.muzzy", f->allocator.muzzy}};
    for (size_t i = 0; i < countof(stats); i++) reply_size(r, stats[i].name, stats[i].value);
    return countof(stats);
}

static void memory_stats(call *c) {
    footprint f = footprint_measure();
    reply *r = c->reply;
    reply_opening opening = reply_open(r, SHAPE_MAP, FIXED_STATS);
    reply_size(r, "peak.allocated", f.peak);
    reply_size(r, "total.allocated", f.used);
    reply_size(r, "startup.allocated", f.startup);
    reply_size(r, "replication.backlog", f.backlog);
    reply_size(r, "clients.slaves", f.clients.replica_bytes);
    reply_size(r, "clients.normal", f.clients.normal_bytes);
    reply_size(r, "aof.buffer", f.aof_buffer);
    reply_size(r, "lua.caches", f.scripts);
    size_t databases = reply_databases(r);
    reply_size(r, "overhead.total", f.overhead);
    reply_size(r, "keys.count", f.keys);
    reply_size(r, "keys.bytes-per-key", f.bytes_per_key);
    reply_size(r, "dataset.bytes", f.dataset);
    reply_fraction(r, "dataset.percentage", f.dataset_percent);
    reply_fraction(r, "peak.percentage", f.peak_percent);
    reply_size(r, "allocator.allocated", f.allocator.allocated);
    reply_size(r, "allocator.active", f.allocator.active);
    reply_size(r, "allocator.resident", f.allocator.resident);
    reply_excess(r, "allocator-fragmentation.ratio", "allocator-fragmentation.bytes", f.allocator_fragmentation);
    reply_excess(r, "allocator-rss.ratio", "allocator-rss.bytes", f.allocator_resident);
    reply_excess(r, "rss-overhead.ratio", "rss-overhead.bytes", f.outside_allocator);
    reply_excess(r, "fragmentation", "fragmentation.bytes", f.fragmentation);
    size_t later = compat_at_least(COMPAT_7_0) ? reply_later_stats(r, &f) : 0;
    reply_close(r, opening, FIXED_STATS + databases + later);
}

static bool is_notable(memory_excess excess, double ratio) {
    return excess.ratio > ratio && excess.bytes > (int64_t)10 * MEGABYTE;
}

static void memory_doctor(call *c) {
    footprint f = footprint_measure();
    const struct {
        bool applies;
        const char *text;
    } findings[] = {
        {f.peak > f.used + f.used / 2 + (size_t)5 * MEGABYTE,
         "Peak memory: the peak was over 150% of what is used now, so a high RSS may be pages that will be used "
         "again."},
        {is_notable(f.allocator_fragmentation, 1.1),
         "High allocator fragmentation: many pages are partly used. A restart packs them."},
        {is_notable(f.allocator_resident, 1.1), "High allocator RSS overhead: MEMORY PURGE gives unused pages back."},
        {is_notable(f.outside_allocator, 1.1), "High process RSS overhead: much memory is held outside the allocator."},
        {f.clients.replica_bytes > f.clients.replica_count * 10 * MEGABYTE && f.clients.replica_count > 0,
         "Big replica buffers: a replica is falling behind. See INFO replication."},
        {f.clients.normal_bytes > client_count() * MEGABYTE,
         "Big client buffers: a client sends or asks for more than it reads. See CLIENT LIST."},
        {f.scripts > (size_t)10 * MEGABYTE,
         "Many scripts: pass values as arguments, not in the source. SCRIPT FLUSH empties the cache."}};
    buf report = {0};
    for (size_t i = 0; i < countof(findings); i++) {
        if (findings[i].applies) buf_printf(&report, " * %s\n", findings[i].text);
    }
    reply_verbatim(c->reply, report.len ? buf_slice(&report) : SLICE("No memory issue was found.\n"));
    buf_free(&report);
}

static void add_report_text(void *report, const char *text) { buf_add_text(report, text); }

static void memory_malloc_stats(call *c) {
    buf report = {0};
    if (!mem_allocator_report(add_report_text, &report))
        buf_add_text(&report, "Stats not supported for the current allocator");
    reply_verbatim(c->reply, buf_slice(&report));
    buf_free(&report);
}

static void memory_purge(call *c) {
    mem_purge();
    reply_ok(c->reply);
}

enum { MEMORY_FLAGS = CMD_READONLY | CMD_RANDOM };
static const command_spec subcommands[] = {
    {"doctor", memory_doctor, 2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS,
     .help = "-- A report on memory problems, with advice."},
    {"malloc-stats", memory_malloc_stats, 2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS,
     .help = "-- The allocator's own report."},
    {"purge", memory_purge, 2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS,
     .help = "-- Give unused pages back to the system."},
    {"stats", memory_stats, 2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS, .help = "-- Where the memory goes."},
    {"usage", memory_usage, -3, MEMORY_FLAGS, "4.0.0", "@read @slow", KEYS(KEY_AT(2, KEY_INSPECTED)),
     .help = "<key> [SAMPLES count] -- The bytes of a key and its value. 0 samples means all."},
    {"help", call_reply_help, 2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS},
    {0},
};
const command_spec memory_commands[] = {
    {"memory", call_fail_subcommand_unstopped, -2, MEMORY_FLAGS, "4.0.0", "@slow", NO_KEYS, .subcommands = subcommands},
    {0},
};
