/* Hash commands, but for those that take a FIELDS list. */
#include "cmd/collections/t_hash.h"

#include <math.h>

#include "base/checked.h"
#include "cmd/collections/family.h"
#include "cmd/keys/scan.h"
#include "rdb/hash_notes.h"

static bool read_hash(call *c, field_names names, object **o) {
    if (!call_read(c, c->argv[1], TYPE_HASH, o)) return false;
    *o = hash_refresh(c, *o, names);
    return true;
}

static bool write_hash(call *c, field_names names, object **o) {
    if (!call_write(c, c->argv[1], TYPE_HASH, o)) return false;
    *o = hash_refresh(c, *o, names);
    return true;
}

static field_names one_field(const call *c) { return (field_names){c->argv + 2, 1, 1}; }

/* Stores `count` words that alternate fields and values, under an expiry that is none or no news. `o` is NULL if the
 * key does not exist. Returns how many of the fields are new. */
static int64_t put_all(call *c, object *o, const slice *words, size_t count, int64_t expiry, const char *event) {
    hash_value *h = o ? object_value(o) : hash_new();
    int64_t added = 0;
    for (size_t i = 0; i < count; i += 2) added += hash_put_expiring(&h, words[i], words[i + 1], expiry);
    hash_keep(c, o, h, FIELD_NEVER_EXPIRES);
    hash_name_fields((field_names){words, count, 2});
    journal_changed(c->db, c->argv[1], EVENT_HASH, event, 1);
    return added;
}

static bool put_pairs(call *c, int64_t *added) {
    object *o;
    if (c->argc % 2) return call_fail(c, "ERR wrong number of arguments for HMSET");
    if (!write_hash(c, fields_from(c, 2, 2), &o)) return false;
    *added = put_all(c, o, c->argv + 2, c->argc - 2, FIELD_NEVER_EXPIRES, "hset");
    return true;
}

static void hset_command(call *c) {
    int64_t added = 0;
    if (put_pairs(c, &added)) reply_int(c->reply, added);
}

static void hmset_command(call *c) {
    if (put_pairs(c, &(int64_t){0})) reply_ok(c->reply);
}

/* The one field that a request names, of a key that may not exist. */
typedef struct {
    object *o;
    bool found;
    hash_field field;
} field_lookup;

ALWAYS_INLINE bool find_field(call *c, bool (*open)(call *c, field_names names, object **o), field_lookup *f) {
    if (!open(c, one_field(c), &f->o)) return false;
    f->found = hash_look_up(f->o, c->argv[2], &f->field);
    if (!f->found) f->field.expiry = FIELD_NEVER_EXPIRES;
    return true;
}

static void hsetnx_command(call *c) {
    field_lookup f;
    if (find_field(c, write_hash, &f))
        reply_int(c->reply, f.found ? 0 : put_all(c, f.o, c->argv + 2, 2, FIELD_NEVER_EXPIRES, "hset"));
}

static void hincrby_command(call *c) {
    int64_t increment, number = 0;
    field_lookup f;
    if (!arg_int(c, 3, &increment) || !find_field(c, write_hash, &f)) return;
    if (f.found && !num_parse_i64(f.field.value, &number)) {
        call_fail(c, "ERR hash value is not an integer");
    } else if (!checked_add(number, increment, &number)) {
        call_fail(c, "ERR increment or decrement would overflow");
    } else {
        slice sum = element_spell(&f.field.scratch, number);
        put_all(c, f.o, WORDS(c->argv[2], sum), f.field.expiry, "hincrby");
        reply_int(c->reply, number);
    }
}

/* A long double differs between machines, so the effect carries the result. HSET drops the expiry, which is put back.
 */
static void describe_sum(call *c, slice sum, int64_t expiry) {
    journal_effect_words(c->db, WORDS(SLICE("HSET"), c->argv[1], c->argv[2], sum));
    if (expiry == FIELD_NEVER_EXPIRES || !journal_wants_effects()) return;
    note_writer notes = note_writer_for_effects(c->db, &hash_notes.kind, &c->argv[1]);
    hash_note_expiry(&notes, c->argv[2], expiry);
    note_finish(&notes);
}

static void hincrbyfloat_command(call *c) {
    long double increment, number = 0;
    field_lookup f;
    if (!arg_long_double(c, 3, &increment) || !find_field(c, write_hash, &f)) return;
    if (f.found && !num_parse_long_double(f.field.value, &number)) {
        call_fail(c, "ERR hash value is not a float");
    } else if (!isfinite(number + increment)) {
        call_fail(c, "ERR increment would produce NaN or Infinity");
    } else {
        char digits[NUM_LONG_DOUBLE_SIZE];
        slice sum = {digits, (size_t)(num_format_long_double(digits, number + increment) - digits)};
        put_all(c, f.o, WORDS(c->argv[2], sum), f.field.expiry, "hincrbyfloat");
        describe_sum(c, sum, f.field.expiry);
        reply_bulk(c->reply, sum);
    }
}

bool reply_hash_field(reply *r, const hash_value *h, slice field, hash_field *found) {
    if (h && hash_get(h, field, db_now(), found)) {
        reply_bulk(r, found->value);
        return true;
    }
    reply_null(r);
    return false;
}

static void hget_command(call *c) {
    object *o;
    hash_field found;
    if (read_hash(c, one_field(c), &o)) reply_hash_field(c->reply, o ? object_value(o) : NULL, c->argv[2], &found);
}

static void hmget_command(call *c) {
    object *o;
    hash_field found;
    if (!read_hash(c, fields_from(c, 2, 1), &o)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t i = 2; i < c->argc && !c->reply->overflowed; i++)
        reply_hash_field(c->reply, o ? object_value(o) : NULL, c->argv[i], &found);
}

static void hexists_command(call *c) {
    field_lookup f;
    if (find_field(c, read_hash, &f)) reply_int(c->reply, f.found);
}

static void hstrlen_command(call *c) {
    field_lookup f;
    if (find_field(c, read_hash, &f)) reply_int(c->reply, f.found ? (int64_t)f.field.value.len : 0);
}

/* As in 8.8, it counts expired fields until they are removed. */
static void hlen_command(call *c) {
    const void *h;
    if (collection_read(c, c->argv[1], TYPE_HASH, &h)) reply_int(c->reply, h ? (int64_t)hash_count(h) : 0);
}

void hash_shrunk(call *c, object *o, hash_value *h, size_t removed) {
    if (!removed) return;
    object_set_value(o, h);
    if (unlikely(field_expiry_applies(o))) field_expiry_changed(c->db, o, FIELD_NEVER_EXPIRES);
    collection_shrunk(c, o, h, hash_count(h), (collection_event){EVENT_HASH, "hdel"}, removed);
}

static void hdel_command(call *c) {
    object *o;
    if (!write_hash(c, fields_from(c, 2, 1), &o)) return;
    hash_value *h = o ? object_value(o) : NULL;
    size_t removed = 0;
    for (size_t i = 2; h && i < c->argc; i++) {
        if (!hash_remove(&h, c->argv[i])) continue;
        journal_name_field(c->argv[i]);
        removed++;
    }
    hash_shrunk(c, o, h, removed);
    reply_int(c->reply, (int64_t)removed);
}

static void reply_whole(call *c, bool fields, bool values) {
    const void *h;
    if (!collection_read(c, c->argv[1], TYPE_HASH, &h)) return;
    reply_shape shape = fields && values ? SHAPE_MAP : SHAPE_ARRAY;
    if (!h) {
        reply_aggregate(c->reply, shape, 0);
        return;
    }
    reply_opening opening = reply_open(c->reply, shape, hash_count(h));
    hash_iterator it = hash_iterate(h, db_now());
    size_t count = 0;
    for (slice field, value; hash_next(&it, &field, &value); count++) {
        if (fields) reply_bulk(c->reply, field);
        if (values) reply_bulk(c->reply, value);
    }
    reply_close(c->reply, opening, count);
}

static void hgetall_command(call *c) { reply_whole(c, true, true); }
static void hkeys_command(call *c) { reply_whole(c, true, false); }
static void hvals_command(call *c) { reply_whole(c, false, true); }

static uint64_t scan_fields(scan *s, void *h, uint64_t cursor) {
    return hash_scan(h, db_now(), cursor, collection_scanned, s);
}
static void hscan_command(call *c) { scan_collection(c, TYPE_HASH, scan_fields); }

typedef struct {
    reply *reply;
    bool with_values, distinct, too_large;
    size_t wanted, given, start;
} field_picks;

static bool give_pick(void *context, slice field, slice value) {
    field_picks *p = context;
    if (p->with_values) reply_next_pair(p->reply, SHAPE_PAIRS);
    reply_bulk(p->reply, field);
    if (p->with_values) reply_bulk(p->reply, value);
    p->given++;
    if (p->reply->overflowed) return false;
    p->too_large = !p->distinct && repeats_are_too_large(p->reply->out.len - p->start, p->given, p->wanted);
    return !p->too_large;
}

static bool parse_picks(call *c, field_picks *p) {
    int64_t count;
    if (!arg_signed_count(c, 2, &count)) return false;
    p->distinct = count >= 0;
    p->wanted = (size_t)(count < 0 ? -count : count);
    p->with_values = c->argc == 4 && arg_is(c, 3, "withvalues");
    if (c->argc > 3 && !p->with_values) return call_fail(c, ERR_SYNTAX);
    return !p->with_values || p->wanted <= INT64_MAX / 2 || call_fail(c, "ERR value is out of range");
}

static void hrandfield_command(call *c) {
    field_picks p = {.reply = c->reply, .distinct = true, .wanted = 1};
    object *o;
    if ((c->argc > 2 && !parse_picks(c, &p)) || !call_read(c, c->argv[1], TYPE_HASH, &o)) return;
    if (o && field_expiry_applies(o)) o = field_expiry_apply_to_some(c->db, o);
    if (c->argc == 2) {
        if (o) hash_pick(object_value(o), db_now(), 1, true, give_pick, &p);
        if (!p.given) reply_null(c->reply);
        return;
    }
    size_t expected = !o ? 0 : p.distinct ? min_size(p.wanted, hash_count(object_value(o))) : p.wanted;
    reply_opening opening = reply_open(c->reply, p.with_values ? SHAPE_PAIRS : SHAPE_ARRAY, expected);
    p.start = opening.at;
    if (expected) hash_pick(object_value(o), db_now(), expected, p.distinct, give_pick, &p);
    if (p.too_large) {
        reply_cancel(c->reply, opening);
        call_fail(c, ERR_TOO_MANY_REPEATS);
    } else {
        reply_close(c->reply, opening, p.given);
    }
}

const command_spec hash_commands[] = {
    {"hset", hset_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.0.0", "@write @hash @fast", ONE_KEY(KEY_UPDATED)},
    {"hmset", hmset_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.0.0", "@write @hash @fast",
     ONE_KEY(KEY_UPDATED)},
    {"hsetnx", hsetnx_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.0.0", "@write @hash @fast",
     ONE_KEY(KEY_ADDED_TO)},
    {"hincrby", hincrby_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.0.0", "@write @hash @fast",
     ONE_KEY(KEY_EXCHANGED)},
    {"hincrbyfloat", hincrbyfloat_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "2.6.0", "@write @hash @fast",
     ONE_KEY(KEY_EXCHANGED)},
    {"hdel", hdel_command, -3, CMD_WRITE | CMD_FAST, "2.0.0", "@write @hash @fast", ONE_KEY(KEY_SHRUNK)},
    {"hget", hget_command, 3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_READ)},
    {"hmget", hmget_command, -3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_READ)},
    {"hexists", hexists_command, 3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hstrlen", hstrlen_command, 3, CMD_READONLY | CMD_FAST, "3.2.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hlen", hlen_command, 2, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hgetall", hgetall_command, 2, CMD_READONLY | CMD_RANDOM, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hkeys", hkeys_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hvals", hvals_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hscan", hscan_command, -3, CMD_READONLY | CMD_RANDOM, "2.8.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hrandfield", hrandfield_command, -2, CMD_READONLY | CMD_RANDOM, "6.2.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {0},
};
