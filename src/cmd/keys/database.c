/* Commands on a whole database. */
#include "base/glob.h"
#include "base/reclaim.h"
#include "cmd/keys/scan.h"
#include "cmd/setup.h"
#include "db/keyspace.h"

enum { FLUSH_STEPS = 4096 /* enough for about 150,000 small keys */ };

static void (*after_flushall)(void);

void database_on_flushall(void (*flushed)(void)) { after_flushall = flushed; }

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
    if (!db_has_expired(s->db, item)) scan_found(s->scan, object_key(item), NULL);
}

static uint64_t scan_keys(scan *s, void *source, uint64_t cursor) {
    const database *db = source;
    return db_scan(db, cursor, offer_key, &(key_scan){s, db});
}

static void scan_command(call *c) { scan_database(c, scan_keys); }

/* SYNC is what newer servers may log. */
static bool check_flush_option(call *c) {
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
static void free_flushed(const call *c) {
    if (!arg_is(c, 1, "async")) reclaim_take_steps(FLUSH_STEPS);
}

static void flushdb_command(call *c) {
    if (!check_flush_option(c)) return;
    size_t removed = keyspace_flush(c->db);
    journal.dirty += removed;
    if (removed) describe_flush(c);
    free_flushed(c);
    reply_ok(c->reply);
}

static void flushall_command(call *c) {
    if (!check_flush_option(c)) return;
    for (int i = 0; i < live_keyspace.count; i++) journal.dirty += keyspace_flush(live_db(i));
    describe_flush(c);
    free_flushed(c);
    if (after_flushall) after_flushall();
    journal.dirty++;
    reply_ok(c->reply);
}

static void swapdb_command(call *c) {
    int64_t first, second;
    if (!arg_int_or(c, 1, &first, "ERR invalid first DB index")) return;
    if (!arg_int_or(c, 2, &second, "ERR invalid second DB index")) return;
    if (!keyspace_has_db(first) || !keyspace_has_db(second)) {
        call_fail(c, ERR_DB_RANGE);
        return;
    }
    keyspace_swap(live_db((int)first), live_db((int)second));
    journal.dirty++;
    call_keep_request(c);
    reply_ok(c->reply);
}

static const command_spec commands[] = {{"dbsize", dbsize_command, 1, CMD_READONLY | CMD_FAST, NO_KEYS},
                                        {"keys", keys_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, NO_KEYS},
                                        {"randomkey", randomkey_command, 1, CMD_READONLY | CMD_RANDOM, NO_KEYS},
                                        {"scan", scan_command, -2, CMD_READONLY | CMD_RANDOM, NO_KEYS},
                                        {"flushdb", flushdb_command, -1, CMD_WRITE, NO_KEYS},
                                        {"flushall", flushall_command, -1, CMD_WRITE, NO_KEYS},
                                        {"swapdb", swapdb_command, 3, CMD_WRITE | CMD_FAST, NO_KEYS},
                                        {0}};

void database_commands_setup(void) { commands_register(commands); }
