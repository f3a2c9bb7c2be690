/* Hash commands. */
#include <math.h>

#include "base/checked.h"
#include "cmd/collections/collection.h"
#include "cmd/collections/family.h"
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
    hash_field field;
} field_lookup;

static void find_field(field_lookup *f, slice field) {
    f->found = f->o && hash_get(object_value(f->o), field, db_now(), &f->field);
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
        reply_bulk(r, f->field.value);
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
    if (f.found && !num_parse_i64(f.field.value, &number)) {
        call_fail(c, "ERR hash value is not an integer");
    } else if (!checked_add(number, increment, &number)) {
        call_fail(c, "ERR increment or decrement would overflow");
    } else {
        slice sum = element_spell(&f.field.scratch, number);
        put_all(c, f.o, WORDS(c->argv[2], sum), "hincrby");
        reply_int(c->reply, number);
    }
}

/* A long double differs between machines, so the effect carries the result. */
static void hincrbyfloat_command(call *c) {
    long double increment, number = 0;
    field_lookup f;
    if (!arg_long_double(c, 3, &increment) || !read_field_to_change(c, &f)) return;
    if (f.found && !num_parse_long_double(f.field.value, &number)) {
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
    if (read_field(c, &f)) reply_int(c->reply, f.found ? (int64_t)f.field.value.len : 0);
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

/* The effect `name key item ...`, whose items are the `count` words from `at` on. */
static void describe_items(call *c, slice name, size_t at, size_t count, size_t words_per_item) {
    effect_batch batch = {c->db, name, c->argv[1], words_per_item, .items = count / words_per_item};
    for (size_t i = 0; i < count && journal_wants_effects(); i++)
        resp_add_bulk(i % words_per_item ? batch.out : batch_next_item(&batch), c->argv[at + i]);
}

static bool check_field_list(call *c) {
    int64_t count;
    if (!arg_is(c, 2, "fields"))
        return call_fail(c, "ERR Mandatory argument FIELDS is missing or not at the right position");
    if (!num_parse_i64(c->argv[3], &count) || count < 1)
        return call_fail(c, "ERR Number of fields must be a positive integer");
    return (size_t)count == c->argc - 4 ||
           call_fail(c, "ERR The `numfields` parameter must match the number of arguments");
}

static void hgetdel_command(call *c) {
    field_lookup f;
    if (!call_write(c, c->argv[1], TYPE_HASH, &f.o) || !check_field_list(c)) return;
    hash_value *h = f.o ? object_value(f.o) : NULL;
    size_t removed = 0;
    reply_array(c->reply, c->argc - 4);
    for (size_t i = 4; i < c->argc; i++) {
        f.found = h && hash_get(h, c->argv[i], db_now(), &f.field);
        reply_field(c->reply, &f);
        if (f.found) removed += hash_remove(&h, c->argv[i]);
    }
    if (!removed) return;
    collection_shrunk(c, f.o, h, hash_count(h), (collection_event){EVENT_HASH, "hdel"}, removed);
    describe_items(c, SLICE("HDEL"), 4, c->argc - 4, 1);
}

typedef enum { IF_ANY, IF_ABSENT, IF_PRESENT } presence;

typedef struct {
    presence of_fields, of_key; /* the second is Valkey's NX and XX */
    bool keeps_expiries;
    size_t pairs_at, words;
} hsetex_terms;

static bool parse_pairs(call *c, size_t *at, hsetex_terms *terms) {
    int64_t count;
    if (terms->pairs_at) return call_fail(c, "ERR FIELDS keyword specified multiple times");
    if (++*at == c->argc) return call_fail(c, "ERR wrong number of arguments");
    if (!num_parse_i64(c->argv[*at], &count) || count < 1) return call_fail(c, "ERR invalid number of fields");
    terms->pairs_at = *at + 1;
    if ((size_t)count > (c->argc - terms->pairs_at) / 2) return call_fail(c, "ERR wrong number of arguments");
    terms->words = 2 * (size_t)count;
    *at += terms->words;
    return true;
}

static bool parse_hsetex_option(call *c, size_t *at, hsetex_terms *terms) {
    slice word = c->argv[*at];
    bool sets_expiry = slice_is(word, "ex") || slice_is(word, "px") || slice_is(word, "exat") || slice_is(word, "pxat");
    if (slice_is(word, "fields")) return parse_pairs(c, at, terms);
    if (slice_is(word, "fnx") || slice_is(word, "fxx")) {
        if (terms->of_fields) return call_fail(c, "ERR Only one of FXX or FNX arguments can be specified");
        terms->of_fields = slice_is(word, "fnx") ? IF_ABSENT : IF_PRESENT;
    } else if (slice_is(word, "nx") || slice_is(word, "xx")) {
        if (terms->of_key) return call_fail(c, ERR_SYNTAX);
        terms->of_key = slice_is(word, "nx") ? IF_ABSENT : IF_PRESENT;
    } else if (sets_expiry || slice_is(word, "keepttl")) {
        if (terms->keeps_expiries)
            return call_fail(c, "ERR Only one of EX, PX, EXAT, PXAT or KEEPTTL arguments can be specified");
        if (sets_expiry) return call_fail(c, "ERR Unsupported option: the fields of a hash cannot expire");
        terms->keeps_expiries = true;
    } else {
        return call_failf(c, "ERR unknown argument: %.*s", SLICE_ARGS(word));
    }
    return true;
}

static bool presence_fits(presence wanted, bool found) { return wanted != (found ? IF_ABSENT : IF_PRESENT); }

static void hsetex_command(call *c) {
    hsetex_terms terms = {0};
    for (size_t at = 2; at < c->argc; at++) {
        if (!parse_hsetex_option(c, &at, &terms)) return;
    }
    field_lookup f;
    if (!terms.pairs_at) {
        call_fail(c, "ERR missing FIELDS argument");
        return;
    }
    if (!call_write(c, c->argv[1], TYPE_HASH, &f.o)) return;
    bool fits = presence_fits(terms.of_key, f.o != NULL);
    for (size_t i = 0; i < terms.words && fits && terms.of_fields; i += 2) {
        find_field(&f, c->argv[terms.pairs_at + i]);
        fits = presence_fits(terms.of_fields, f.found);
    }
    reply_int(c->reply, fits);
    if (!fits) return;
    put_all(c, f.o, c->argv + terms.pairs_at, terms.words, "hset");
    describe_items(c, SLICE("HSET"), terms.pairs_at, terms.words, 2);
}

static void reply_whole(call *c, bool fields, bool values) {
    const void *h;
    if (!collection_read(c, c->argv[1], TYPE_HASH, &h)) return;
    reply_aggregate(c->reply, fields && values ? SHAPE_MAP : SHAPE_ARRAY, h ? hash_count(h) : 0);
    hash_iterator it = h ? hash_iterate(h, db_now()) : (hash_iterator){0};
    for (slice field, value; h && hash_next(&it, &field, &value);) {
        if (fields) reply_bulk(c->reply, field);
        if (values) reply_bulk(c->reply, value);
    }
}

static void hgetall_command(call *c) { reply_whole(c, true, true); }
static void hkeys_command(call *c) { reply_whole(c, true, false); }
static void hvals_command(call *c) { reply_whole(c, false, true); }

static uint64_t scan_fields(scan *s, void *h, uint64_t cursor) {
    return hash_scan(h, db_now(), cursor, collection_scanned, s);
}
static void hscan_command(call *c) { scan_collection(c, TYPE_HASH, scan_fields); }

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
    {"hgetdel", hgetdel_command, -5, CMD_WRITE | CMD_FAST, "8.0.0", "@write @hash @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"hsetex", hsetex_command, -6, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "8.0.0", "@write @hash @fast",
     ONE_KEY(KEY_UPDATED)},
    {"hget", hget_command, 3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_READ)},
    {"hmget", hmget_command, -3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_READ)},
    {"hexists", hexists_command, 3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hstrlen", hstrlen_command, 3, CMD_READONLY | CMD_FAST, "3.2.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hlen", hlen_command, 2, CMD_READONLY | CMD_FAST, "2.0.0", "@read @hash @fast", ONE_KEY(KEY_INSPECTED)},
    {"hgetall", hgetall_command, 2, CMD_READONLY | CMD_RANDOM, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hkeys", hkeys_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hvals", hvals_command, 2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "2.0.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {"hscan", hscan_command, -3, CMD_READONLY | CMD_RANDOM, "2.8.0", "@read @hash @slow", ONE_KEY(KEY_READ)},
    {0},
};
