/* Commands on one set, and SMOVE. */
#include "base/random.h"
#include "cmd/collections/collection.h"
#include "cmd/collections/family.h"
#include "cmd/keys/scan.h"

enum { WALK_RATIO = 8 /* picking more than one member in this many is quicker in one walk */ };

/* `o` is NULL if the key does not exist. Returns how many members are new. */
static size_t add_all(call *c, slice key, object *o, const slice *members, size_t count) {
    set_value *s = o ? object_value(o) : set_new();
    size_t added = 0;
    for (size_t i = 0; i < count; i++) added += set_add(&s, members[i]);
    collection_keep(c, key, o, TYPE_SET, s);
    if (added) journal_changed(c->db, key, EVENT_SET, "sadd", added);
    return added;
}

static size_t remove_all(call *c, object *o, const slice *members, size_t count) {
    set_value *s = object_value(o);
    size_t removed = 0;
    for (size_t i = 0; i < count; i++) removed += set_remove(&s, members[i]);
    if (removed) collection_shrunk(c, o, s, set_count(s), (collection_event){EVENT_SET, "srem"}, removed);
    return removed;
}

static void sadd_command(call *c) {
    object *o;
    if (call_write(c, c->argv[1], TYPE_SET, &o))
        reply_int(c->reply, (int64_t)add_all(c, c->argv[1], o, c->argv + 2, c->argc - 2));
}

static void srem_command(call *c) {
    object *o;
    if (call_write(c, c->argv[1], TYPE_SET, &o))
        reply_int(c->reply, o ? (int64_t)remove_all(c, o, c->argv + 2, c->argc - 2) : 0);
}

static void smove_command(call *c) {
    object *source, *target = NULL;
    if (!call_write(c, c->argv[1], TYPE_SET, &source) || (source && !call_write(c, c->argv[2], TYPE_SET, &target)))
        return;
    bool found = source && set_contains(object_value(source), c->argv[3]);
    if (found && source != target) {
        remove_all(c, source, c->argv + 3, 1);
        add_all(c, c->argv[2], target, c->argv + 3, 1);
    }
    reply_int(c->reply, found);
}

static void scard_command(call *c) {
    const void *s;
    if (collection_read(c, c->argv[1], TYPE_SET, &s)) reply_int(c->reply, s ? (int64_t)set_count(s) : 0);
}

static void sismember_command(call *c) {
    const void *s;
    if (collection_read(c, c->argv[1], TYPE_SET, &s)) reply_int(c->reply, s && set_contains(s, c->argv[2]));
}

static void smismember_command(call *c) {
    const void *s;
    if (!collection_read(c, c->argv[1], TYPE_SET, &s)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) reply_int(c->reply, s && set_contains(s, c->argv[at]));
}

static void smembers_command(call *c) {
    const void *s;
    if (collection_read(c, c->argv[1], TYPE_SET, &s)) reply_members(c->reply, s);
}

/* Replies with `count` members, one by one, and removes them. The effect names them. */
static void pop_members(call *c, object *o, size_t count) {
    set_value *s = object_value(o);
    effect_batch batch = {.db = c->db, .name = SLICE("SREM"), .key = c->argv[1], .words_per_item = 1, .items = count};
    for (size_t i = 0; i < count; i++) {
        element_scratch scratch;
        slice member = set_random(s, &scratch);
        reply_bulk(c->reply, member);
        if (journal_wants_effects()) resp_add_bulk(batch_next_item(&batch), member);
        set_remove(&s, member);
    }
    collection_shrunk(c, o, s, set_count(s), (collection_event){EVENT_SET, "spop"}, count);
}

/* The optional count of SPOP and SRANDMEMBER. */
static bool arg_count(call *c, int64_t *count) {
    *count = 1;
    return c->argc == 2 || (c->argc == 3 ? arg_int(c, 2, count) : call_fail(c, ERR_SYNTAX));
}

static void spop_command(call *c) {
    int64_t count;
    object *o;
    if (!arg_count(c, &count)) return;
    if (count < 0) {
        call_fail(c, ERR_OUT_OF_RANGE);
        return;
    }
    if (!call_write(c, c->argv[1], TYPE_SET, &o)) return;
    set_value *s = o ? object_value(o) : NULL;
    if (c->argc == 2 && !s) {
        reply_null(c->reply);
    } else if (!s || count == 0) {
        reply_set(c->reply, 0);
    } else if (c->argc == 3 && (size_t)count >= set_count(s)) {
        reply_members(c->reply, s);
        journal_effect_words(c->db, WORDS(SLICE("DEL"), c->argv[1]));
        collection_shrunk(c, o, s, 0, (collection_event){EVENT_SET, "spop"}, set_count(s));
    } else {
        if (c->argc == 3) reply_set(c->reply, (size_t)count);
        pop_members(c, o, (size_t)count);
    }
}

static void reply_random_member(reply *r, const void *s) {
    element_scratch scratch;
    reply_bulk(r, set_random(s, &scratch));
}

/* `count` is at most the set's size. */
static void reply_distinct(reply *r, const set_value *s, size_t count) {
    reply_array(r, count);
    size_t unseen = set_count(s);
    if (count > unseen / WALK_RATIO) {
        set_iterator it = set_iterate(s);
        for (slice member; count && set_next(&it, &member); unseen--) {
            if (random_below(unseen) >= count) continue;
            reply_bulk(r, member);
            count--;
        }
        return;
    }
    set_value *picked = set_new();
    while (set_count(picked) < count) {
        element_scratch scratch;
        slice member = set_random(s, &scratch);
        if (set_add(&picked, member)) reply_bulk(r, member);
    }
    set_release(picked);
}

static void srandmember_command(call *c) {
    int64_t count;
    const void *s;
    if (!arg_count(c, &count) || !collection_read(c, c->argv[1], TYPE_SET, &s)) return;
    if (c->argc == 2 && !s) {
        reply_null(c->reply);
    } else if (c->argc == 2) {
        reply_random_member(c->reply, s);
    } else if (!s) {
        reply_array(c->reply, 0);
    } else if (count < 0) {
        reply_random_picks(c, SHAPE_ARRAY, -(size_t)count, reply_random_member, s);
    } else {
        reply_distinct(c->reply, s, min_size((size_t)count, set_count(s)));
    }
}

static uint64_t scan_members(scan *s, void *set, uint64_t cursor) {
    return set_scan(set, cursor, collection_scanned, s);
}
static void sscan_command(call *c) { scan_collection(c, TYPE_SET, scan_members); }

const command_spec set_commands[] = {
    {"sadd", sadd_command, -3, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "1.0.0", "@write @set @fast", ONE_KEY(KEY_ADDED_TO)},
    {"srem", srem_command, -3, CMD_WRITE | CMD_FAST, "1.0.0", "@write @set @fast", ONE_KEY(KEY_SHRUNK)},
    {"smove", smove_command, 4, CMD_WRITE | CMD_FAST, "1.0.0", "@write @set @fast",
     KEYS(KEY_AT(1, KEY_TAKEN_FROM), KEY_AT(2, KEY_ADDED_TO))},
    {"spop", spop_command, -2, CMD_WRITE | CMD_RANDOM | CMD_FAST, "1.0.0", "@write @set @fast",
     ONE_KEY(KEY_TAKEN_FROM)},
    {"scard", scard_command, 2, CMD_READONLY | CMD_FAST, "1.0.0", "@read @set @fast", ONE_KEY(KEY_INSPECTED)},
    {"sismember", sismember_command, 3, CMD_READONLY | CMD_FAST, "1.0.0", "@read @set @fast", ONE_KEY(KEY_INSPECTED)},
    {"smismember", smismember_command, -3, CMD_READONLY | CMD_FAST, "6.2.0", "@read @set @fast", ONE_KEY(KEY_READ)},
    {"smembers", smembers_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "1.0.0", "@read @set @slow",
     ONE_KEY(KEY_READ)},
    {"srandmember", srandmember_command, -2, CMD_READONLY | CMD_RANDOM, "1.0.0", "@read @set @slow", ONE_KEY(KEY_READ)},
    {"sscan", sscan_command, -3, CMD_READONLY | CMD_RANDOM, "2.8.0", "@read @set @slow", ONE_KEY(KEY_READ)},
    {0},
};
