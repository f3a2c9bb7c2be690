/* Commands on a whole database. */
#include "base/glob.h"
#include "base/reclaim.h"
#include "cmd/keys/family.h"
#include "cmd/keys/scan.h"
#include "db/keyspace.h"
#include "persist/persist.h"

enum { FLUSH_STEPS = 4096 /* enough for about 150,000 small keys */ };

static void dbsize_command(call *c) { reply_int(c->reply, (int64_t)db_size(c->db)); }

static void keys_command(call *c) {
    bool all = slice_equal(c->argv[1], SLICE("*"));
    reply_opening names = reply_open(c->reply, SHAPE_ARRAY, all ? db_size(c->db) : 0);
    size_t count = 0;
    key_iterator it = {0};
    for (const object *o; (o = db_next(c->db, &it));) {
        if (db_has_expired(c->db, o) || !(all || glob_match(c->argv[1], object_key(o)))) continue;
        reply_bulk(c->reply, object_key(o));
        count++;
    }
    reply_close(c->reply, names, count);
}

static void randomkey_command(call *c) {
    const object *o = db_random(c->db);
    if (o) {
        reply_bulk(c->reply, object_key(o));
    } else {
        reply_null(c->reply);
    }
}

typedef struct {
    scan *scan;
    const database *db;
} key_scan;

static void offer_key(void *context, void *item) {
    const key_scan *s = context;
    scan_found_key(s->scan, s->db, item);
}

static uint64_t scan_keys(scan *s, void *source, uint64_t cursor) {
    const database *db = source;
    return db_scan(db, cursor, offer_key, &(key_scan){s, db});
}

static void scan_command(call *c) { scan_database(c, scan_keys); }

/* SYNC is what newer servers may log. */
static bool check_flush_option(call *c) {
    if (arg_is(c, 1, "sync")) call_has_later_option(c);
    return c->argc == 1 || (c->argc == 2 && (arg_is(c, 1, "async") || arg_is(c, 1, "sync"))) ||
           call_fail(c, ERR_SYNTAX);
}

static void describe_flush(call *c) {
    if (arg_is(c, 1, "sync")) {
        journal_effect_words(c->db, c->argv, 1);
    } else {
        call_keep_request(c);
    }
}

/* Without ASYNC, the caller expects the memory back. A small data set gives it at once; more would stall the rest. */
static void end_flush(const call *c) {
    journal_db_replaced(c->db); /* caches are told even if it was empty */
    if (!arg_is(c, 1, "async")) reclaim_take_steps(FLUSH_STEPS);
}

static void flushdb_command(call *c) {
    if (!check_flush_option(c)) return;
    size_t removed = keyspace_flush(c->db);
    journal_add_dirty(removed);
    if (removed) describe_flush(c);
    end_flush(c);
    reply_ok(c->reply);
}

static void flushall_command(call *c) {
    if (!check_flush_option(c)) return;
    for (int i = 0; i < live_keyspace.count; i++) journal_add_dirty(keyspace_flush(live_db(i)));
    describe_flush(c);
    end_flush(c);
    persist_after_flushall();
    journal_add_dirty(1);
    reply_ok(c->reply);
}

static void swapdb_command(call *c) {
    int64_t first, second;
    if (call_refuse_in_cluster(c, "SWAPDB is not allowed in cluster mode")) return;
    if (!arg_int_or(c, 1, &first, "ERR invalid first DB index")) return;
    if (!arg_int_or(c, 2, &second, "ERR invalid second DB index")) return;
    if (!keyspace_has_db(first) || !keyspace_has_db(second)) {
        call_fail(c, ERR_DB_RANGE);
        return;
    }
    keyspace_swap(live_db((int)first), live_db((int)second));
    journal_add_dirty(1);
    call_keep_request(c);
    reply_ok(c->reply);
}

const command_spec database_commands[] = {
    {"dbsize", dbsize_command, 1, CMD_READONLY | CMD_FAST, "1.0.0", "@keyspace @read @fast", NO_KEYS},
    {"keys", keys_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "1.0.0", "@keyspace @read @slow @dangerous", NO_KEYS},
    {"randomkey", randomkey_command, 1, CMD_READONLY | CMD_RANDOM, "1.0.0", "@keyspace @read @slow", NO_KEYS},
    {"scan", scan_command, -2, CMD_READONLY | CMD_RANDOM, "2.8.0", "@keyspace @read @slow", NO_KEYS},
    {"flushdb", flushdb_command, -1, CMD_WRITE, "1.0.0", "@keyspace @write @slow @dangerous", NO_KEYS},
    {"flushall", flushall_command, -1, CMD_WRITE, "1.0.0", "@keyspace @write @slow @dangerous", NO_KEYS},
    {"swapdb", swapdb_command, 3, CMD_WRITE | CMD_FAST, "4.0.0", "@keyspace @write @fast @dangerous", NO_KEYS},
    {0},
};
