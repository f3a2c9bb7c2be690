/* Commands on keys of any type. */
#include "cmd/keys/keys.h"

#include "cmd/keys/family.h"
#include "config/compat.h"
#include "db/keyspace.h"
#include "db/usage.h"
#include "exec/call.h"
#include "exec/commit.h"

#define POLICY_SWITCH_NOTE                                                                                             \
    " Please note that when switching between policies at runtime LRU and LFU data will take some time to adjust."

/* Values are freed in slices either way, so DEL and UNLINK are the same. A module may remember only the value that it
 * freed last, so it hears of each key before the next goes, and what it then replicates follows that key's DEL. */
static void del_command(call *c) {
    bool key_by_key = journal_keeps_events() && object_foreign_count && c->argc > 2;
    int64_t deleted = 0;
    for (size_t at = 1; at < c->argc; at++) {
        object *o = db_write(c->db, c->argv[at]);
        if (!o) continue;
        db_delete(c->db, o);
        journal_changed(c->db, c->argv[at], EVENT_GENERIC, "del", 1);
        deleted++;
        if (likely(!key_by_key)) continue;
        journal_effect_words(c->db, WORDS(SLICE("DEL"), c->argv[at]));
        commit_changes();
    }
    reply_int(c->reply, deleted);
}

static void exists_command(call *c) {
    int64_t found = 0;
    for (size_t at = 1; at < c->argc; at++) found += db_read(c->db, c->argv[at]) != NULL;
    reply_int(c->reply, found);
}

static void touch_command(call *c) {
    bool was_ignored = usage_is_ignored;
    usage_is_ignored = false;
    exists_command(c);
    usage_is_ignored = was_ignored;
}

static void type_command(call *c) {
    const object *o = db_inspect(c->db, c->argv[1]);
    reply_status(c->reply, slice_of(o ? object_type_name(o) : "none"));
}

static void relocate(database *from, object *o, database *to, slice key) {
    int64_t expiry = db_expiry(from, o);
    db_take(from, o);
    if (!slice_equal(key, object_key(o))) o = object_rename(o, key);
    db_set_expiry(to, db_store(to, o), expiry);
}

/* Returns whether it was renamed, or -1 after an error reply. */
static int rename_key(call *c, bool overwrite) {
    slice from = c->argv[1], to = c->argv[2];
    object *o = db_write(c->db, from);
    if (!o) {
        call_fail(c, ERR_NO_SUCH_KEY);
        return -1;
    }
    object *old = db_write(c->db, to);
    if (old == o || (old && !overwrite)) return 0;
    value_type type = o->type, was = db_make_way(c->db, old);
    relocate(c->db, o, c->db, to);
    journal_changed(c->db, from, EVENT_GENERIC, "rename_from", 0);
    journal_changed(c->db, to, EVENT_GENERIC, "rename_to", 1);
    journal_announce_overwrite(c->db, to, was, type);
    return 1;
}

static void rename_command(call *c) {
    if (rename_key(c, true) >= 0) reply_ok(c->reply);
}

static void renamenx_command(call *c) {
    int renamed = rename_key(c, false);
    if (renamed >= 0) reply_int(c->reply, renamed);
}

static void move_command(call *c) {
    if (call_refuse_in_cluster(c, "MOVE is not allowed in cluster mode")) return;
    slice key = c->argv[1];
    int64_t index;
    if (!num_parse_i64(c->argv[2], &index) || !keyspace_has_db(index)) {
        call_fail(c, ERR_OUT_OF_RANGE);
        return;
    }
    database *to = live_db((int)index);
    if (to == c->db) {
        call_fail(c, ERR_SAME_KEY);
        return;
    }
    object *o = db_write(c->db, key);
    bool moves = o && !db_write(to, key);
    if (moves) {
        relocate(c->db, o, to, key);
        bool has_events = compat_at_least(COMPAT_6_2);
        journal_changed(c->db, key, EVENT_GENERIC, has_events ? "move_from" : NULL, 1);
        journal_changed(to, key, EVENT_GENERIC, has_events ? "move_to" : NULL, 0);
    }
    reply_int(c->reply, moves);
}

/* Replies with a null if there is none. */
static const object *inspected(call *c) {
    const object *o = db_peek(c->db, c->argv[2]);
    if (!o) reply_null(c->reply);
    return o;
}

static void encoding_subcommand(call *c) {
    const object *o = inspected(c);
    if (o) reply_text(c->reply, object_encoding(o));
}

int64_t keys_reported_refcount(const object *o) {
    bool tracks_use = usage_counts_frequency() || usage_counts_idleness();
    int64_t number;
    bool small = o->type == TYPE_STRING && o->tag == STRING_AUTO && num_parse_i64(object_string(o), &number) &&
                 number >= 0 && number < 10000;
    return small && !(settings.maxmemory && tracks_use) ? INT32_MAX : 1;
}

static void refcount_subcommand(call *c) {
    const object *o = inspected(c);
    if (o) reply_int(c->reply, keys_reported_refcount(o));
}

static void idletime_subcommand(call *c) {
    const object *o = inspected(c);
    if (o && usage_counts_frequency()) {
        call_fail(c, "ERR An LFU maxmemory policy is selected, idle time not tracked." POLICY_SWITCH_NOTE);
    } else if (o) {
        reply_int(c->reply, usage_idle_seconds(o));
    }
}

static void freq_subcommand(call *c) {
    const object *o = inspected(c);
    if (o && !usage_counts_frequency()) {
        call_fail(c, "ERR An LFU maxmemory policy is not selected, access frequency not tracked." POLICY_SWITCH_NOTE);
    } else if (o) {
        reply_int(c->reply, usage_frequency(o));
    }
}

enum { OBJECT_FLAGS = CMD_READONLY | CMD_RANDOM };
static const command_spec object_subcommands[] = {
    {"encoding", encoding_subcommand, 3, OBJECT_FLAGS, "2.2.3", "@keyspace @read @slow", KEYS(KEY_AT(2, KEY_INSPECTED)),
     .help = "<key> -- Name the encoding that Redis 5.0 would use."},
    {"freq", freq_subcommand, 3, OBJECT_FLAGS, "4.0.0", "@keyspace @read @slow", KEYS(KEY_AT(2, KEY_INSPECTED)),
     .help = "<key> -- Give the logarithmic count of uses, under an LFU policy."},
    {"idletime", idletime_subcommand, 3, OBJECT_FLAGS, "2.2.3", "@keyspace @read @slow", KEYS(KEY_AT(2, KEY_INSPECTED)),
     .help = "<key> -- Give the seconds since the last use."},
    {"refcount", refcount_subcommand, 3, OBJECT_FLAGS, "2.2.3", "@keyspace @read @slow", KEYS(KEY_AT(2, KEY_INSPECTED)),
     .help = "<key> -- Give the reference count that Redis 5.0 would."},
    {"help", call_reply_help, 2, OBJECT_FLAGS, "5.0.0", "@keyspace @slow", NO_KEYS},
    {0},
};

const command_spec key_commands[] = {
    {"del", del_command, -2, CMD_WRITE, "1.0.0", "@keyspace @write @slow", KEYS(KEY_RANGE(1, -1, 1, KEY_DELETED))},
    {"unlink", del_command, -2, CMD_WRITE | CMD_FAST, "4.0.0", "@keyspace @write @fast",
     KEYS(KEY_RANGE(1, -1, 1, KEY_DELETED))},
    {"exists", exists_command, -2, CMD_READONLY | CMD_FAST, "1.0.0", "@keyspace @read @fast",
     KEYS(KEY_RANGE(1, -1, 1, KEY_INSPECTED))},
    {"touch", touch_command, -2, CMD_READONLY | CMD_FAST, "3.2.1", "@keyspace @read @fast",
     KEYS(KEY_RANGE(1, -1, 1, KEY_INSPECTED)), SHOWN_KEYS(1, 1, 1)},
    {"type", type_command, 2, CMD_READONLY | CMD_FAST, "1.0.0", "@keyspace @read @fast", ONE_KEY(KEY_INSPECTED)},
    {"rename", rename_command, 3, CMD_WRITE, "1.0.0", "@keyspace @write @slow",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_REPLACED))},
    {"renamenx", renamenx_command, 3, CMD_WRITE | CMD_FAST, "1.0.0", "@keyspace @write @fast",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_CREATED))},
    {"move", move_command, 3, CMD_WRITE | CMD_FAST, "1.0.0", "@keyspace @write @fast", ONE_KEY(KEY_EXCHANGED)},
    {"object", NULL, -2, OBJECT_FLAGS, "2.2.3", "@slow", NO_KEYS, .subcommands = object_subcommands,
     SHOWN_KEYS(2, 2, 1)},
    {0},
};
