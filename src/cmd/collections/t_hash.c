/* Hash commands. */
#include <math.h>

#include "base/checked.h"
#include "cmd/collections/collection.h"
#include "cmd/keys/scan.h"
#include "types/hash.h"

/* Stores `count` words that alternate fields and values. `o` is NULL if the key does not exist. Returns how many of
 * the fields are new. */
static int64_t put_all(call *c, object *o, const slice *words, size_t count, const char *event) {
    hash_value *h = o ? object_value(o) : hash_new();
    int64_t added = 0;
    for (size_t i = 0; i < count; i += 2) added += hash_put(&h, words[i], words[i + 1]);
    collection_keep(c, c->argv[1], o, TYPE_HASH, h);
    journal_changed(c->db, c->argv[1], EVENT_HASH, event, 1);
    return added;
}

static bool find_for_pairs(call *c, object **o) {
    if (c->argc % 2 == 0) return call_write(c, c->argv[1], TYPE_HASH, o);
    call_fail(c, "ERR wrong number of arguments for HMSET");
    return false;
}

static void hset_command(call *c) {
    object *o;
    if (find_for_pairs(c, &o)) reply_int(c->reply, put_all(c, o, c->argv + 2, c->argc - 2, "hset"));
}

static void hmset_command(call *c) {
    object *o;
    if (!find_for_pairs(c, &o)) return;
    put_all(c, o, c->argv + 2, c->argc - 2, "hset");
    reply_ok(c->reply);
}

/* One field of a key that may not exist. */
typedef struct {
    object *o;
    bool found;
    slice value;
    element_scratch scratch;
} field_lookup;

static void find_field(field_lookup *f, slice field) {
    f->found = f->o && hash_get(object_value(f->o), field, &f->scratch, &f->value);
}

static bool read_field(call *c, field_lookup *f) {
    if (!call_read(c, c->argv[1], TYPE_HASH, &f->o)) return false;
    find_field(f, c->argv[2]);
    return true;
}

static bool read_field_to_change(call *c, field_lookup *f) {
    if (!call_write(c, c->argv[1], TYPE_HASH, &f->o)) return false;
    find_field(f, c->argv[2]);
    return true;
}

static void reply_field(reply *r, const field_lookup *f) {
    if (f->found) {
        reply_bulk(r, f->value);
    } else {
        reply_null(r);
    }
}

static void hsetnx_command(call *c) {
    field_lookup f;
    if (read_field_to_change(c, &f)) reply_int(c->reply, f.found ? 0 : put_all(c, f.o, c->argv + 2, 2, "hset"));
}

static void hincrby_command(call *c) {
    int64_t increment, number = 0;
    field_lookup f;
    if (!arg_int(c, 3, &increment) || !read_field_to_change(c, &f)) return;
    if (f.found && !num_parse_i64(f.value, &number)) {
        call_fail(c, "ERR hash value is not an integer");
    } else if (!checked_add(number, increment, &number)) {
        call_fail(c, "ERR increment or decrement would overflow");
    } else {
        slice sum = element_spell(&f.scratch, number);
        put_all(c, f.o, WORDS(c->argv[2], sum), "hincrby");
        reply_int(c->reply, number);
    }
}

/* A long double differs between machines, so the effect carries the result. */
static void hincrbyfloat_command(call *c) {
    long double increment, number = 0;
    field_lookup f;
    if (!arg_long_double(c, 3, &increment) || !read_field_to_change(c, &f)) return;
    if (f.found && !num_parse_long_double(f.value, &number)) {
        call_fail(c, "ERR hash value is not a float");
    } else if (!isfinite(number + increment)) {
        call_fail(c, "ERR increment would produce NaN or Infinity");
    } else {
        char digits[NUM_LONG_DOUBLE_SIZE];
        slice sum = {digits, (size_t)(num_format_long_double(digits, number + increment) - digits)};
        put_all(c, f.o, WORDS(c->argv[2], sum), "hincrbyfloat");
        journal_effect_words(c->db, WORDS(SLICE("HSET"), c->argv[1], c->argv[2], sum));
        reply_bulk(c->reply, sum);
    }
}

static void hget_command(call *c) {
    field_lookup f;
    if (read_field(c, &f)) reply_field(c->reply, &f);
}

static void hmget_command(call *c) {
    field_lookup f;
    if (!call_read(c, c->argv[1], TYPE_HASH, &f.o)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t i = 2; i < c->argc && !c->reply->overflowed; i++) {
        find_field(&f, c->argv[i]);
        reply_field(c->reply, &f);
    }
}

static void hexists_command(call *c) {
    field_lookup f;
    if (read_field(c, &f)) reply_int(c->reply, f.found);
}

static void hstrlen_command(call *c) {
    field_lookup f;
    if (read_field(c, &f)) reply_int(c->reply, f.found ? (int64_t)f.value.len : 0);
}

static void hlen_command(call *c) {
    const void *h;
    if (collection_read(c, c->argv[1], TYPE_HASH, &h)) reply_int(c->reply, h ? (int64_t)hash_count(h) : 0);
}

static void hdel_command(call *c) {
    object *o;
    if (!call_write(c, c->argv[1], TYPE_HASH, &o)) return;
    hash_value *h = o ? object_value(o) : NULL;
    size_t removed = 0;
    for (size_t i = 2; h && i < c->argc; i++) removed += hash_remove(&h, c->argv[i]);
    if (removed) collection_shrunk(c, o, h, hash_count(h), (collection_event){EVENT_HASH, "hdel"}, removed);
    reply_int(c->reply, (int64_t)removed);
}

static void reply_whole(call *c, bool fields, bool values) {
    const void *h;
    if (!collection_read(c, c->argv[1], TYPE_HASH, &h)) return;
    reply_aggregate(c->reply, fields && values ? SHAPE_MAP : SHAPE_ARRAY, h ? hash_count(h) : 0);
    hash_iterator it = hash_iterate(h);
    for (slice field, value; h && hash_next(&it, &field, &value);) {
        if (fields) reply_bulk(c->reply, field);
        if (values) reply_bulk(c->reply, value);
    }
}

static void hgetall_command(call *c) { reply_whole(c, true, true); }
static void hkeys_command(call *c) { reply_whole(c, true, false); }
static void hvals_command(call *c) { reply_whole(c, false, true); }

static uint64_t scan_fields(scan *s, void *h, uint64_t cursor) { return hash_scan(h, cursor, collection_scanned, s); }
static void hscan_command(call *c) { scan_collection(c, TYPE_HASH, scan_fields); }

static const command_spec hash_commands[] = {
    {"hset", hset_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, ONE_KEY},
    {"hmset", hmset_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, ONE_KEY},
    {"hsetnx", hsetnx_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, ONE_KEY},
    {"hincrby", hincrby_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, ONE_KEY},
    {"hincrbyfloat", hincrbyfloat_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, ONE_KEY},
    {"hdel", hdel_command, -3, CMD_WRITE | CMD_FAST, ONE_KEY},
    {"hget", hget_command, 3, CMD_READONLY | CMD_FAST, ONE_KEY},
    {"hmget", hmget_command, -3, CMD_READONLY | CMD_FAST, ONE_KEY},
    {"hexists", hexists_command, 3, CMD_READONLY | CMD_FAST, ONE_KEY},
    {"hstrlen", hstrlen_command, 3, CMD_READONLY | CMD_FAST, ONE_KEY},
    {"hlen", hlen_command, 2, CMD_READONLY | CMD_FAST, ONE_KEY},
    {"hgetall", hgetall_command, 2, CMD_READONLY | CMD_RANDOM, ONE_KEY},
    {"hkeys", hkeys_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, ONE_KEY},
    {"hvals", hvals_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, ONE_KEY},
    {"hscan", hscan_command, -3, CMD_READONLY | CMD_RANDOM, ONE_KEY},
    {0}};

DEFINE_VALUE_OPS(hash);

void hash_commands_setup(void) {
    object_define_type(TYPE_HASH, &hash_value_ops);
    commands_register(hash_commands);
}
