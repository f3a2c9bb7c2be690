/* Strings and counters. */
#include "cmd/strings/t_string.h"

#include <math.h>

#include "base/checked.h"
#include "cmd/keys/expiry.h"
#include "cmd/strings/family.h"
#include "cmd/strings/string_condition.h"

typedef enum { SET_ALWAYS, SET_IF_MISSING, SET_IF_PRESENT } set_condition;

typedef struct {
    set_condition condition;
    string_condition on_value;
    bool reply_old, keep_expiry, drop_expiry;
    size_t expiry_at; /* the argument's position, or 0 */
    expiry_form form;
} set_options;

char *string_edit(call *c, slice key, object **o, size_t len) {
    char *bytes;
    if (*o) {
        bytes = db_edit_string(c->db, o, len);
    } else {
        object *made = object_new_editable(key, SLICE(""));
        bytes = object_resize_string(made, len);
        if (bytes) *o = db_store(c->db, made);
        if (!bytes) object_free(made);
    }
    if (!bytes) call_failf(c, ERR_NO_STRING_MEMORY, len);
    return bytes;
}

slice string_range(slice text, int64_t start, int64_t end) {
    int64_t len = (int64_t)text.len;
    start = max_i64(start < 0 ? start + len : start, 0);
    end = min_i64(max_i64(end < 0 ? end + len : end, 0), len - 1);
    return start > end ? (slice){text.ptr, 0} : (slice){text.ptr + start, (size_t)(end - start + 1)};
}

static void reply_string(reply *r, const object *o) {
    if (o) {
        reply_bulk(r, object_string(o));
    } else {
        reply_null(r);
    }
}

ALWAYS_INLINE void store(call *c, slice key, object *old, slice value) {
    db_store_string(c->db, key, old, value, STRING_AUTO, false);
    journal_changed(c->db, key, EVENT_STRING, "set", 1);
}

/* 5.0's SET drops the expiry, so it is set again. */
void string_describe(call *c, const object *o) {
    journal_effect_words(c->db, WORDS(SLICE("SET"), object_key(o), object_string(o)));
    if (db_expiry(c->db, o) != NO_EXPIRY) expiry_describe(c->db, object_key(o), db_expiry(c->db, o));
}

typedef enum { FOR_SET, FOR_GETEX, FOR_MSETEX } option_grammar;

static bool conflicts(const string_condition *earlier, const string_condition *later) {
    return earlier->at && (earlier->by_digest != later->by_digest || earlier->negated != later->negated);
}

/* Valkey logs an MSETEX that gave EX twice as `EX n PXAT t`. The last one counts, as it did there. */
static bool may_take_form(const call *c, option_grammar grammar, const set_options *options, expiry_form form) {
    return !options->expiry_at || options->form == form || (grammar == FOR_MSETEX && call_is_replay(c));
}

/* An option may be repeated, but not contradicted. */
static bool parse_options(call *c, size_t at, option_grammar grammar, set_options *options) {
    for (; at < c->argc; at++) {
        expiry_form form;
        string_condition on_value;
        if (expiry_option_named(c, at, &form) && may_take_form(c, grammar, options, form)) {
            options->form = form;
            options->expiry_at = ++at;
        } else if (grammar == FOR_GETEX) {
            if (!arg_is(c, at, "persist")) return call_fail(c, ERR_SYNTAX);
            options->drop_expiry = true;
        } else if (arg_is(c, at, "nx") && options->condition != SET_IF_PRESENT) {
            options->condition = SET_IF_MISSING;
        } else if (arg_is(c, at, "xx") && options->condition != SET_IF_MISSING) {
            options->condition = SET_IF_PRESENT;
        } else if (grammar == FOR_SET && arg_is(c, at, "get")) {
            options->reply_old = true;
        } else if (grammar == FOR_SET && string_condition_named(c, at, &on_value) &&
                   !conflicts(&options->on_value, &on_value)) {
            options->on_value = on_value;
            at++;
        } else if (arg_is(c, at, "keepttl")) {
            options->keep_expiry = true;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    bool is_absolute = options->expiry_at && options->form >= AT_SECONDS;
    if (is_absolute || options->keep_expiry || options->reply_old || options->on_value.at) call_has_later_option(c);
    if (options->on_value.at && options->condition != SET_ALWAYS) return call_fail(c, ERR_SYNTAX);
    return !(options->expiry_at && (options->keep_expiry || options->drop_expiry)) || call_fail(c, ERR_SYNTAX);
}

static bool presence_fits(set_condition condition, const object *o) {
    return condition != (o ? SET_IF_MISSING : SET_IF_PRESENT);
}

static void store_until(call *c, slice key, object *old, slice value, bool keep_expiry, int64_t when) {
    if (when != NO_EXPIRY && db_expiry_is_past(when)) {
        if (old) expiry_apply(c, old, key, when);
        db_stats.expired++;
        return;
    }
    keep_expiry = keep_expiry || when != NO_EXPIRY;
    if (old && keep_expiry) journal_announce_overwrite(c->db, key, old->type, TYPE_STRING);
    object *o = db_store_string(c->db, key, old, value, STRING_AUTO, keep_expiry);
    bool tells_of_expiry_first = c->command->after_5_0; /* MSETEX */
    if (!tells_of_expiry_first) journal_changed(c->db, key, EVENT_STRING, "set", 1);
    if (when != NO_EXPIRY) {
        db_set_expiry(c->db, o, when);
        journal_changed(c->db, key, EVENT_GENERIC, "expire", 0);
    }
    if (tells_of_expiry_first) journal_changed(c->db, key, EVENT_STRING, "set", 1);
    if (journal_wants_effects()) string_describe(c, o);
}

static void set_with_options(call *c, slice value, const set_options *options) {
    slice key = c->argv[1];
    int64_t when = NO_EXPIRY;
    if (options->expiry_at && !arg_expiry(c, options->expiry_at, options->form, true, &when)) return;
    object *o;
    bool holds = true;
    if (options->on_value.at &&
        !(call_write(c, key, TYPE_STRING, &o) && string_condition_check(c, &options->on_value, o, &holds))) {
        return;
    }
    if (options->reply_old) {
        if (!call_read(c, key, TYPE_STRING, &o)) return;
        reply_string(c->reply, o);
    }
    o = db_write(c->db, key);
    if (!holds || !presence_fits(options->condition, o)) {
        if (!options->reply_old) reply_null(c->reply);
        return;
    }
    store_until(c, key, o, value, options->keep_expiry, when);
    if (!options->reply_old) reply_ok(c->reply);
}

static void set_command(call *c) {
    if (likely(c->argc == 3)) {
        store(c, c->argv[1], db_write(c->db, c->argv[1]), c->argv[2]);
        reply_ok(c->reply);
        return;
    }
    set_options options = {0};
    if (parse_options(c, 3, FOR_SET, &options)) set_with_options(c, c->argv[2], &options);
}

static void setex_command(call *c) {
    set_with_options(c, c->argv[3], &(set_options){.expiry_at = 2, .form = IN_SECONDS});
}

static void psetex_command(call *c) {
    set_with_options(c, c->argv[3], &(set_options){.expiry_at = 2, .form = IN_MILLISECONDS});
}

static void getset_command(call *c) { set_with_options(c, c->argv[2], &(set_options){.reply_old = true}); }

static void setnx_command(call *c) {
    bool missing = !db_write(c->db, c->argv[1]);
    if (missing) store(c, c->argv[1], NULL, c->argv[2]);
    reply_int(c->reply, missing);
}

static void get_command(call *c) {
    object *o;
    if (call_read(c, c->argv[1], TYPE_STRING, &o)) reply_string(c->reply, o);
}

static void getdel_command(call *c) {
    object *o;
    if (!call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    reply_string(c->reply, o);
    if (o) string_delete(c, c->argv[1], o);
}

static void getex_command(call *c) {
    slice key = c->argv[1];
    set_options options = {0};
    int64_t when = NO_EXPIRY;
    object *o;
    if (!parse_options(c, 2, FOR_GETEX, &options) || !call_read(c, key, TYPE_STRING, &o)) return;
    if (o && options.expiry_at && !arg_expiry(c, options.expiry_at, options.form, true, &when)) return;
    reply_string(c->reply, o);
    if (when != NO_EXPIRY) {
        expiry_apply(c, o, key, when);
    } else if (o && options.drop_expiry && expiry_remove(c, o, key)) {
        journal_effect_words(c->db, WORDS(SLICE("PERSIST"), key));
    }
}

static void mget_command(call *c) {
    reply_array(c->reply, c->argc - 1);
    for (size_t at = 1; at < c->argc; at++) {
        const object *o = db_read(c->db, c->argv[at]);
        reply_string(c->reply, o && o->type == TYPE_STRING ? o : NULL);
    }
}

static bool check_pairs(call *c) { return c->argc % 2 == 1 || call_fail(c, "ERR wrong number of arguments for MSET"); }

static void store_pairs(call *c) {
    for (size_t at = 1; at < c->argc; at += 2) store(c, c->argv[at], db_write(c->db, c->argv[at]), c->argv[at + 1]);
}

static void mset_command(call *c) {
    if (!check_pairs(c)) return;
    store_pairs(c);
    reply_ok(c->reply);
}

static void msetnx_command(call *c) {
    if (!check_pairs(c)) return;
    bool all_missing = true;
    for (size_t at = 1; at < c->argc && all_missing; at += 2) all_missing = !db_write(c->db, c->argv[at]);
    if (all_missing) store_pairs(c);
    reply_int(c->reply, all_missing);
}

/* Where MSETEX's pairs end. */
static bool arg_pairs_end(call *c, size_t *end) {
    int64_t count;
    if (!num_parse_i64(c->argv[1], &count) || count < 1 || count > INT32_MAX)
        return call_fail(c, "ERR invalid numkeys value");
    *end = 2 + 2 * (size_t)count;
    return *end <= c->argc || call_fail(c, "ERR wrong number of key-value pairs");
}

static void msetex_command(call *c) {
    set_options options = {0};
    size_t end = 0;
    int64_t when = NO_EXPIRY;
    if (!arg_pairs_end(c, &end) || !parse_options(c, end, FOR_MSETEX, &options)) return;
    if (options.expiry_at && !arg_expiry(c, options.expiry_at, options.form, true, &when)) return;
    bool fits = true;
    for (size_t at = 2; at < end && fits && options.condition != SET_ALWAYS; at += 2)
        fits = presence_fits(options.condition, db_write(c->db, c->argv[at]));
    for (size_t at = 2; at < end && fits; at += 2)
        store_until(c, c->argv[at], db_write(c->db, c->argv[at]), c->argv[at + 1], options.keep_expiry, when);
    reply_int(c->reply, fits);
}

static void strlen_command(call *c) {
    object *o;
    if (call_read(c, c->argv[1], TYPE_STRING, &o)) reply_int(c->reply, (int64_t)string_of(o).len);
}

static void getrange_command(call *c) {
    int64_t start, end;
    object *o;
    if (!arg_int(c, 2, &start) || !arg_int(c, 3, &end) || !call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    reply_bulk(c->reply, start < 0 && end < start ? SLICE("") : string_range(string_of(o), start, end));
}

static void write_at(call *c, object *o, int64_t offset, slice bytes, const char *event) {
    int64_t end = saturating_add(offset, (int64_t)bytes.len);
    if (end > STRING_MAX_LEN && !(call_is_replay(c) && end <= UINT32_MAX)) {
        call_fail(c, "ERR string exceeds maximum allowed size (512MB)");
        return;
    }
    char *content = string_edit(c, c->argv[1], &o, (size_t)end);
    if (!content) return;
    copy_bytes(content + offset, bytes.ptr, bytes.len);
    journal_changed(c->db, c->argv[1], EVENT_STRING, event, 1);
    reply_int(c->reply, (int64_t)object_string(o).len);
}

static void setrange_command(call *c) {
    int64_t offset;
    object *o;
    if (!arg_int(c, 2, &offset)) return;
    if (offset < 0) {
        call_fail(c, "ERR offset is out of range");
        return;
    }
    if (!call_write(c, c->argv[1], TYPE_STRING, &o)) return;
    if (c->argv[3].len) {
        write_at(c, o, offset, c->argv[3], "setrange");
    } else {
        reply_int(c->reply, (int64_t)string_of(o).len);
    }
}

static void append_command(call *c) {
    object *o;
    if (!call_write(c, c->argv[1], TYPE_STRING, &o)) return;
    if (o) {
        write_at(c, o, (int64_t)object_string(o).len, c->argv[2], "append");
        return;
    }
    db_store_string(c->db, c->argv[1], NULL, c->argv[2], STRING_AUTO, false);
    journal_changed(c->db, c->argv[1], EVENT_STRING, "append", 1);
    reply_int(c->reply, (int64_t)c->argv[2].len);
}

static void change_counter(call *c, int64_t amount, bool subtract) {
    object *o;
    int64_t value = 0;
    if (!call_write(c, c->argv[1], TYPE_STRING, &o)) return;
    if (o && !num_parse_i64(object_string(o), &value)) {
        call_fail(c, ERR_NOT_INTEGER);
        return;
    }
    /* 5.0 cannot negate this amount, and adds it. Only 5.0 logs such a request. */
    bool differs_in_5 = subtract && amount == INT64_MIN;
    if (unlikely(differs_in_5) && call_is_replay(c)) subtract = false;
    if (subtract ? !checked_sub(value, amount, &value) : !checked_add(value, amount, &value)) {
        call_fail(c, "ERR increment or decrement would overflow");
        return;
    }
    char digits[NUM_INT_SIZE];
    slice text = {digits, (size_t)(num_format_i64(digits, value) - digits)};
    o = db_store_string(c->db, c->argv[1], o, text, STRING_AUTO, true);
    journal_changed(c->db, c->argv[1], EVENT_STRING, "incrby", 1);
    if (unlikely(differs_in_5)) string_describe(c, o);
    reply_int(c->reply, value);
}

static void incr_command(call *c) { change_counter(c, 1, false); }
static void decr_command(call *c) { change_counter(c, 1, true); }

static void incrby_command(call *c) {
    int64_t amount;
    if (arg_int(c, 2, &amount)) change_counter(c, amount, false);
}

static void decrby_command(call *c) {
    int64_t amount;
    if (arg_int(c, 2, &amount)) change_counter(c, amount, true);
}

static void incrbyfloat_command(call *c) {
    object *o;
    long double value = 0, amount;
    if (!call_write(c, c->argv[1], TYPE_STRING, &o)) return;
    if (o && !num_parse_long_double(object_string(o), &value)) {
        call_fail(c, ERR_NOT_FLOAT);
        return;
    }
    if (!arg_long_double(c, 2, &amount)) return;
    if (!isfinite(value + amount)) {
        call_fail(c, "ERR increment would produce NaN or Infinity");
        return;
    }
    char digits[NUM_LONG_DOUBLE_SIZE];
    slice text = {digits, (size_t)(num_format_long_double(digits, value + amount) - digits)};
    o = db_store_string(c->db, c->argv[1], o, text, STRING_TEXT, true);
    journal_changed(c->db, c->argv[1], EVENT_STRING, "incrbyfloat", 1);
    string_describe(c, o);
    reply_bulk(c->reply, text);
}

static void set_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    bool tells_of_old = false;
    for (size_t at = 3; at < argc; at++) {
        tells_of_old |= slice_is(argv[at], "get") || (argv[at].len > 2 && slice_is((slice){argv[at].ptr, 2}, "if"));
    }
    key_visit(visitor, 1, tells_of_old ? KEY_EXCHANGED : KEY_REPLACED);
}

enum { GROWS = CMD_WRITE | CMD_DENYOOM };

const command_spec string_commands[] = {
    {"get", get_command, 2, CMD_READONLY | CMD_FAST, "1.0.0", "@read @string @fast", ONE_KEY(KEY_READ)},
    {"set", set_command, -3, GROWS, "1.0.0", "@write @string @slow", ONE_KEY(KEY_EXCHANGED | KEY_VARIABLE),
     .find_keys = set_keys},
    {"setnx", setnx_command, 3, GROWS | CMD_FAST, "1.0.0", "@write @string @fast", ONE_KEY(KEY_CREATED)},
    {"setex", setex_command, 4, GROWS, "2.0.0", "@write @string @slow", ONE_KEY(KEY_REPLACED)},
    {"psetex", psetex_command, 4, GROWS, "2.6.0", "@write @string @slow", ONE_KEY(KEY_REPLACED)},
    {"getset", getset_command, 3, GROWS, "1.0.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"getdel", getdel_command, 2, CMD_WRITE | CMD_FAST, "6.2.0", "@write @string @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"getex", getex_command, -2, CMD_WRITE | CMD_FAST, "6.2.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"mget", mget_command, -2, CMD_READONLY | CMD_FAST, "1.0.0", "@read @string @fast",
     KEYS(KEY_RANGE(1, -1, 1, KEY_READ))},
    {"mset", mset_command, -3, GROWS, "1.0.1", "@write @string @slow", KEYS(KEY_RANGE(1, -1, 2, KEY_REPLACED))},
    {"msetnx", msetnx_command, -3, GROWS, "1.0.1", "@write @string @slow", KEYS(KEY_RANGE(1, -1, 2, KEY_CREATED))},
    {"msetex", msetex_command, -4, GROWS, "8.4.0", "@write @string @slow", KEYS(KEYS_COUNTED(1, 2, KEY_REPLACED))},
    {"strlen", strlen_command, 2, CMD_READONLY | CMD_FAST, "2.2.0", "@read @string @fast", ONE_KEY(KEY_INSPECTED)},
    {"getrange", getrange_command, 4, CMD_READONLY, "2.4.0", "@read @string @slow", ONE_KEY(KEY_READ)},
    {"substr", getrange_command, 4, CMD_READONLY, "1.0.0", "@read @string @slow", ONE_KEY(KEY_READ)},
    {"setrange", setrange_command, 4, GROWS, "2.2.0", "@write @string @slow", ONE_KEY(KEY_UPDATED)},
    {"append", append_command, 3, GROWS, "2.0.0", "@write @string @fast", ONE_KEY(KEY_ADDED_TO)},
    {"incr", incr_command, 2, GROWS | CMD_FAST, "1.0.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"decr", decr_command, 2, GROWS | CMD_FAST, "1.0.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"incrby", incrby_command, 3, GROWS | CMD_FAST, "1.0.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"decrby", decrby_command, 3, GROWS | CMD_FAST, "1.0.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {"incrbyfloat", incrbyfloat_command, 3, GROWS | CMD_FAST, "2.6.0", "@write @string @fast", ONE_KEY(KEY_EXCHANGED)},
    {0},
};
