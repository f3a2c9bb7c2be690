/* The hash commands that take a FIELDS list, most of which set or read the expiry of fields. An expiry leaves as a
 * note, and one that has passed as HDEL. */
#include "base/checked.h"
#include "cmd/collections/family.h"
#include "cmd/collections/t_hash.h"
#include "rdb/hash_notes.h"

#define LATEST_EXPIRY ((INT64_C(1) << 46) - 1)

/* What a command answers for each field. */
enum { NO_SUCH_FIELD = -2, NO_FIELD_EXPIRY = -1, DECLINED = 0, CHANGED = 1, DELETED = 2 };

typedef struct {
    int64_t unit; /* ms */
    bool absolute;
} time_form;

static const time_form in_seconds = {1000, false}, in_ms = {1, false}, at_seconds = {1000, true}, at_ms = {1, true};

/* Arguments */

/* Valkey takes later times than 8.8 does, and may be the master. */
static bool arg_field_expiry(call *c, size_t at, time_form form, int64_t *expiry) {
    int64_t given;
    if (!arg_int(c, at, &given)) return false;
    if (given < 0) return call_fail(c, "ERR invalid expire time, must be >= 0");
    *expiry = saturating_add(saturating_mul(given, form.unit), form.absolute ? 0 : c->now);
    if (*expiry > LATEST_EXPIRY && !call_is_replay(c))
        return call_failf(c, "ERR invalid expire time in '%s' command", c->command->full_name);
    *expiry = min_i64(max_i64(*expiry, 1), FIELD_NEVER_EXPIRES - 1);
    return true;
}

/* `key FIELDS count field ...`, and nothing else. */
static bool parse_plain_list(call *c, field_names *names) {
    int64_t count;
    *names = fields_from(c, 4, 1);
    if (!arg_is(c, 2, "fields"))
        return call_fail(c, "ERR Mandatory argument FIELDS is missing or not at the right position");
    if (!num_parse_i64(c->argv[3], &count) || count < 1)
        return call_fail(c, "ERR Number of fields must be a positive integer");
    return (size_t)count == names->count ||
           call_fail(c, "ERR The `numfields` parameter must match the number of arguments");
}

/* `FIELDS count item ...` among options. It leaves `*at` on the last word. */
static bool parse_list(call *c, size_t *at, const char *bad_count, field_names *names) {
    int64_t count;
    if (names->words) return call_fail(c, "ERR FIELDS keyword specified multiple times");
    if (++*at == c->argc) return call_fail(c, "ERR wrong number of arguments");
    if (!num_parse_i64(c->argv[*at], &count) || count < 1 || count > INT32_MAX) return call_fail(c, bad_count);
    names->words = c->argv + *at + 1;
    names->count = (size_t)count * names->step;
    *at += names->count;
    return *at < c->argc || call_fail(c, "ERR wrong number of arguments");
}

static bool fail_unknown(call *c, size_t at) {
    return call_failf(c, "ERR unknown argument: %.*s", SLICE_ARGS(c->argv[at]));
}

static bool require_list(call *c, field_names names) {
    return names.words || call_fail(c, "ERR missing FIELDS argument");
}

/* Changing expiries */

typedef struct {
    call *call;
    object *o; /* NULL if the key does not exist */
    hash_value *hash;
    int64_t expiry; /* that the fields are to get */
    size_t changed;
    bool describing;
    note_writer notes;
    field_removals removed;
} expiry_change;

static bool has_passed(int64_t expiry) { return expiry <= db_now(); }

static expiry_change begin_change(call *c, object *o, int64_t expiry) {
    expiry_change e = {c, o, o ? object_value(o) : NULL, expiry, .removed = {.db = c->db, .key = c->argv[1]}};
    e.describing = journal_wants_effects();
    if (e.describing) e.notes = note_writer_for_effects(c->db, &hash_notes.kind, &c->argv[1]);
    return e;
}

/* The field must exist. */
static int64_t change_field(expiry_change *e, slice field) {
    if (has_passed(e->expiry)) {
        hash_remove(&e->hash, field);
        field_removals_add(&e->removed, field);
        db_stats.expired_fields++;
        return DELETED;
    }
    hash_set_expiry(&e->hash, field, e->expiry);
    if (e->describing) hash_note_expiry(&e->notes, field, e->expiry);
    journal_name_field(field);
    e->changed++;
    return CHANGED;
}

static void end_change(expiry_change *e) {
    call *c = e->call;
    if (e->describing) note_finish(&e->notes);
    field_removals_finish(&e->removed);
    hash_shrunk(c, e->o, e->hash, e->removed.count);
    if (!e->changed) return;
    hash_keep(c, e->o, e->hash, e->expiry);
    journal_changed(c->db, c->argv[1], EVENT_HASH, e->expiry == FIELD_NEVER_EXPIRES ? "hpersist" : "hexpire",
                    e->changed);
}

/* HEXPIRE and its kin */

enum { IF_NO_EXPIRY = 1, IF_EXPIRING = 2, IF_LATER = 4, IF_EARLIER = 8 };

static unsigned condition_named(const call *c, size_t at) {
    if (arg_is(c, at, "nx")) return IF_NO_EXPIRY;
    if (arg_is(c, at, "xx")) return IF_EXPIRING;
    return arg_is(c, at, "gt") ? IF_LATER : arg_is(c, at, "lt") ? IF_EARLIER : 0;
}

static bool condition_holds(unsigned condition, int64_t old, int64_t expiry) {
    if (condition & (IF_LATER | IF_EARLIER)) return condition == IF_LATER ? expiry > old : expiry < old;
    return condition != (old == FIELD_NEVER_EXPIRES ? IF_EXPIRING : IF_NO_EXPIRY);
}

static bool parse_expire_options(call *c, unsigned *condition, field_names *names) {
    for (size_t at = 3; at < c->argc; at++) {
        if (condition_named(c, at)) {
            *condition |= condition_named(c, at);
        } else if (!arg_is(c, at, "fields")) {
            return fail_unknown(c, at);
        } else if (!names->words && at + 2 >= c->argc) {
            return call_fail(c, "ERR FIELDS requires at least numfields and one field argument");
        } else if (!parse_list(c, &at, "ERR Parameter `numFields` should be greater than 0", names)) {
            return false;
        }
    }
    if (!require_list(c, *names)) return false;
    return !(*condition & (*condition - 1)) || call_fail(c, "ERR Multiple condition flags specified");
}

static void change_listed(call *c, object *o, field_names names, int64_t expiry, unsigned condition, int64_t declined) {
    expiry_change e = begin_change(c, hash_refresh(c, o, names), expiry);
    reply_array(c->reply, names.count);
    for (const slice *field = names.words; field < names.words + names.count; field++) {
        hash_field old;
        if (!e.hash || !hash_get(e.hash, *field, db_now(), &old)) {
            reply_int(c->reply, NO_SUCH_FIELD);
        } else {
            reply_int(c->reply, condition_holds(condition, old.expiry, expiry) ? change_field(&e, *field) : declined);
        }
    }
    end_change(&e);
}

static void expire_fields(call *c, time_form form) {
    object *o;
    int64_t expiry = 0;
    unsigned condition = 0;
    field_names names = {.step = 1};
    if (call_write(c, c->argv[1], TYPE_HASH, &o) && arg_field_expiry(c, 2, form, &expiry) &&
        parse_expire_options(c, &condition, &names)) {
        change_listed(c, o, names, expiry, condition, DECLINED);
    }
}

static void hexpire_command(call *c) { expire_fields(c, in_seconds); }
static void hpexpire_command(call *c) { expire_fields(c, in_ms); }
static void hexpireat_command(call *c) { expire_fields(c, at_seconds); }
static void hpexpireat_command(call *c) { expire_fields(c, at_ms); }

static void hpersist_command(call *c) {
    object *o;
    field_names names;
    if (call_write(c, c->argv[1], TYPE_HASH, &o) && parse_plain_list(c, &names))
        change_listed(c, o, names, FIELD_NEVER_EXPIRES, IF_EXPIRING, NO_FIELD_EXPIRY);
}

/* HTTL and its kin. Seconds are rounded up. */

static void reply_expiries(call *c, time_form form) {
    object *o;
    field_names names;
    if (!call_read(c, c->argv[1], TYPE_HASH, &o) || !parse_plain_list(c, &names)) return;
    reply_array(c->reply, names.count);
    for (size_t i = 0; i < names.count; i++) {
        hash_field found;
        if (!hash_look_up(o, names.words[i], &found)) {
            reply_int(c->reply, NO_SUCH_FIELD);
        } else if (found.expiry == FIELD_NEVER_EXPIRES) {
            reply_int(c->reply, NO_FIELD_EXPIRY);
        } else {
            int64_t ms = max_i64(found.expiry - (form.absolute ? 0 : c->now), 0);
            reply_int(c->reply, ms / form.unit + (ms % form.unit > 0));
        }
    }
}

static void httl_command(call *c) { reply_expiries(c, in_seconds); }
static void hpttl_command(call *c) { reply_expiries(c, in_ms); }
static void hexpiretime_command(call *c) { reply_expiries(c, at_seconds); }
static void hpexpiretime_command(call *c) { reply_expiries(c, at_ms); }

/* HGETEX, HGETDEL and HSETEX */

typedef enum { IF_ANY, IF_ABSENT, IF_PRESENT } presence;

typedef struct {
    field_names names;
    bool has_time_option, keeps_expiries;
    int64_t expiry;
    presence of_fields, of_key; /* the second is Valkey's NX and XX */
} terms;

static const time_form *time_form_named(const call *c, size_t at) {
    if (arg_is(c, at, "ex")) return &in_seconds;
    if (arg_is(c, at, "px")) return &in_ms;
    return arg_is(c, at, "exat") ? &at_seconds : arg_is(c, at, "pxat") ? &at_ms : NULL;
}

static bool parse_presence(call *c, size_t at, terms *t) {
    if (arg_is(c, at, "fnx") || arg_is(c, at, "fxx")) {
        if (t->of_fields) return call_fail(c, "ERR Only one of FXX or FNX arguments can be specified");
        t->of_fields = arg_is(c, at, "fnx") ? IF_ABSENT : IF_PRESENT;
        return true;
    }
    if (!arg_is(c, at, "nx") && !arg_is(c, at, "xx")) return fail_unknown(c, at);
    if (t->of_key) return call_fail(c, ERR_SYNTAX);
    t->of_key = arg_is(c, at, "nx") ? IF_ABSENT : IF_PRESENT;
    return true;
}

static bool parse_terms(call *c, bool setting, terms *t) {
    *t = (terms){.names.step = setting ? 2 : 1, .expiry = FIELD_NEVER_EXPIRES};
    for (size_t at = 2; at < c->argc; at++) {
        const time_form *form = time_form_named(c, at);
        if (arg_is(c, at, "fields")) {
            if (!parse_list(c, &at, "ERR invalid number of fields", &t->names)) return false;
        } else if (form || (setting ? arg_is(c, at, "keepttl") : arg_is(c, at, "persist"))) {
            if (t->has_time_option) {
                return call_failf(c, "ERR Only one of EX, PX, EXAT, PXAT or %s arguments can be specified",
                                  setting ? "KEEPTTL" : "PERSIST");
            }
            t->has_time_option = true;
            t->keeps_expiries = setting && !form;
            if (form && ++at == c->argc) return call_fail(c, "ERR missing expire time");
            if (form && !arg_field_expiry(c, at, *form, &t->expiry)) return false;
        } else if (!(setting ? parse_presence(c, at, t) : fail_unknown(c, at))) {
            return false;
        }
    }
    return require_list(c, t->names);
}

static void hgetex_command(call *c) {
    object *o;
    terms t;
    if (!call_write(c, c->argv[1], TYPE_HASH, &o) || !parse_terms(c, false, &t)) return;
    expiry_change e = begin_change(c, hash_refresh(c, o, t.names), t.expiry);
    reply_array(c->reply, t.names.count);
    for (const slice *field = t.names.words; field < t.names.words + t.names.count; field++) {
        hash_field found;
        if (!reply_hash_field(c->reply, e.hash, *field, &found) || !t.has_time_option) continue;
        if (t.expiry != FIELD_NEVER_EXPIRES || found.expiry != FIELD_NEVER_EXPIRES) change_field(&e, *field);
    }
    end_change(&e);
}

static void hgetdel_command(call *c) {
    object *o;
    field_names names;
    if (!call_write(c, c->argv[1], TYPE_HASH, &o) || !parse_plain_list(c, &names)) return;
    o = hash_refresh(c, o, names);
    hash_value *h = o ? object_value(o) : NULL;
    field_removals removed = {c->db, .key = c->argv[1]};
    reply_array(c->reply, names.count);
    for (const slice *field = names.words; field < names.words + names.count; field++) {
        hash_field found;
        if (!reply_hash_field(c->reply, h, *field, &found)) continue;
        hash_remove(&h, *field);
        field_removals_add(&removed, *field);
    }
    field_removals_finish(&removed);
    hash_shrunk(c, o, h, removed.count);
}

static bool presence_fits(presence wanted, bool found) { return wanted != (found ? IF_ABSENT : IF_PRESENT); }

static bool terms_are_met(const terms *t, const object *o) {
    hash_field found;
    for (size_t i = 0; t->of_fields && i < t->names.count; i += 2) {
        if (!presence_fits(t->of_fields, hash_look_up(o, t->names.words[i], &found))) return false;
    }
    return presence_fits(t->of_key, o != NULL);
}

static void describe_pairs(call *c, field_names pairs) {
    effect_batch batch = {c->db, SLICE("HSET"), c->argv[1], 2, .items = pairs.count / 2};
    for (size_t i = 0; i < pairs.count; i++) resp_add_bulk(i % 2 ? batch.out : batch_next_item(&batch), pairs.words[i]);
}

/* Returns the object that has the fields. */
static object *set_fields(call *c, object *o, const terms *t) {
    hash_value *h = o ? object_value(o) : hash_new();
    int64_t lasting = has_passed(t->expiry) ? FIELD_NEVER_EXPIRES : t->expiry;
    if (journal_wants_effects()) describe_pairs(c, t->names);
    expiry_change e = begin_change(c, NULL, lasting);
    for (const slice *pair = t->names.words; pair < t->names.words + t->names.count; pair += 2) {
        hash_field old;
        int64_t expiry = t->keeps_expiries && hash_get(h, pair[0], db_now(), &old) ? old.expiry : lasting;
        hash_put_expiring(&h, pair[0], pair[1], expiry);
        if (e.describing && expiry != FIELD_NEVER_EXPIRES) hash_note_expiry(&e.notes, pair[0], expiry);
    }
    end_change(&e);
    o = hash_keep(c, o, h, lasting);
    hash_name_fields(t->names);
    journal_changed(c->db, c->argv[1], EVENT_HASH, "hset", t->names.count / 2);
    if (lasting == FIELD_NEVER_EXPIRES) return o;
    hash_name_fields(t->names);
    journal_changed(c->db, c->argv[1], EVENT_HASH, "hexpire", 0);
    return o;
}

static void hsetex_command(call *c) {
    object *o;
    terms t;
    if (!parse_terms(c, true, &t) || !call_write(c, c->argv[1], TYPE_HASH, &o)) return;
    o = hash_refresh(c, o, t.names);
    bool met = terms_are_met(&t, o);
    reply_int(c->reply, met);
    if (met) o = set_fields(c, o, &t);
    if (!met || !has_passed(t.expiry)) return;
    expiry_change e = begin_change(c, o, t.expiry);
    for (size_t i = 0; i < t.names.count; i += 2) change_field(&e, t.names.words[i]);
    end_change(&e);
}

#define SETS_EXPIRY CMD_WRITE | CMD_FAST, "7.4.0", "@write @hash @fast", ONE_KEY(KEY_UPDATED)
#define READS_EXPIRY CMD_READONLY | CMD_FAST, "7.4.0", "@read @hash @fast", ONE_KEY(KEY_READ)

const command_spec hash_expiry_commands[] = {
    {"hexpire", hexpire_command, -6, SETS_EXPIRY},
    {"hpexpire", hpexpire_command, -6, SETS_EXPIRY},
    {"hexpireat", hexpireat_command, -6, SETS_EXPIRY},
    {"hpexpireat", hpexpireat_command, -6, SETS_EXPIRY},
    {"hpersist", hpersist_command, -5, SETS_EXPIRY},
    {"httl", httl_command, -5, READS_EXPIRY},
    {"hpttl", hpttl_command, -5, READS_EXPIRY},
    {"hexpiretime", hexpiretime_command, -5, READS_EXPIRY},
    {"hpexpiretime", hpexpiretime_command, -5, READS_EXPIRY},
    {"hgetex", hgetex_command, -5, CMD_WRITE | CMD_FAST, "8.0.0", "@write @hash @fast", ONE_KEY(KEY_EXCHANGED)},
    {"hgetdel", hgetdel_command, -5, CMD_WRITE | CMD_FAST, "8.0.0", "@write @hash @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"hsetex", hsetex_command, -6, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "8.0.0", "@write @hash @fast",
     ONE_KEY(KEY_UPDATED)},
    {0},
};
