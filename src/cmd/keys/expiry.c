/* EXPIRE, TTL and their relatives. */
#include "cmd/keys/expiry.h"

#include "base/checked.h"
#include "cmd/keys/family.h"
#include "config/compat.h"

enum { IF_NONE = 1, IF_SOME = 2, IF_LATER = 4, IF_EARLIER = 8 };

bool expiry_option_named(const call *c, size_t at, expiry_form *form) {
    static const char *const names[] = {
        [IN_SECONDS] = "ex", [IN_MILLISECONDS] = "px", [AT_SECONDS] = "exat", [AT_MILLISECONDS] = "pxat"};
    for (size_t i = 0; i < countof(names); i++) {
        *form = (expiry_form)i;
        if (arg_is(c, at, names[i])) return at + 1 < c->argc;
    }
    return false;
}

bool arg_expiry(call *c, size_t at, expiry_form form, bool must_be_positive, int64_t *when) {
    int64_t given;
    if (!arg_int(c, at, &given)) return false;
    int64_t unit = form == IN_SECONDS || form == AT_SECONDS ? 1000 : 1;
    int64_t base = form == IN_SECONDS || form == IN_MILLISECONDS ? c->now : 0;
    bool fits = checked_mul(given, unit, when) && checked_add(*when, base, when);
    if (given > 0 ? !fits : must_be_positive) {
        bool fails_in_5 = !c->command->after_5_0 && given <= 0 && base;
        return call_failf(c, fails_in_5 ? "ERR invalid expire time in %s" : "ERR invalid expire time in '%s' command",
                          c->command->spec.name);
    }
    if (!fits || *when < 0) *when = 0;
    return true;
}

void expiry_describe(const database *db, slice key, int64_t when) {
    if (!journal_wants_effects()) return;
    buf *effect = journal_begin_effect(db, TO_AOF | TO_REPLICAS);
    resp_add_array(effect, 3);
    resp_add_bulk(effect, SLICE("PEXPIREAT"));
    resp_add_bulk(effect, key);
    resp_add_bulk_int(effect, when);
}

void expiry_apply(call *c, object *o, slice key, int64_t when) {
    if (db_expiry_is_past(when)) {
        db_delete(c->db, o);
        journal_changed(c->db, key, EVENT_GENERIC, "del", 1);
        journal_effect_words(c->db, WORDS(settings.lazyfree_lazy_expire ? SLICE("UNLINK") : SLICE("DEL"), key));
        return;
    }
    db_set_expiry(c->db, o, when);
    journal_changed(c->db, key, EVENT_GENERIC, "expire", 1);
    expiry_describe(c->db, key, when);
}

bool expiry_remove(call *c, object *o, slice key) {
    if (db_expiry(c->db, o) == NO_EXPIRY) return false;
    db_set_expiry(c->db, o, NO_EXPIRY);
    journal_changed(c->db, key, EVENT_GENERIC, c->command->after_5_0 || compat_at_least(COMPAT_6_2) ? "persist" : NULL,
                    1);
    return true;
}

static unsigned condition_named(const call *c, size_t at) {
    if (arg_is(c, at, "nx")) return IF_NONE;
    if (arg_is(c, at, "xx")) return IF_SOME;
    if (arg_is(c, at, "gt")) return IF_LATER;
    return arg_is(c, at, "lt") ? IF_EARLIER : 0;
}

static bool parse_conditions(call *c, unsigned *conditions) {
    *conditions = 0;
    for (size_t at = 3; at < c->argc; at++) {
        unsigned condition = condition_named(c, at);
        if (!condition && at == 3) return call_fail_arity(c); /* what 5.0 says of any extra word */
        if (!condition) return call_failf(c, "ERR Unsupported option %.*s", SLICE_ARGS(c->argv[at]));
        *conditions |= condition;
        call_has_later_option(c);
    }
    if ((*conditions & IF_NONE) && *conditions != IF_NONE) {
        return call_fail(c, "ERR NX and XX, GT or LT options at the same time are not compatible");
    }
    if ((*conditions & IF_LATER) && (*conditions & IF_EARLIER)) {
        return call_fail(c, "ERR GT and LT options at the same time are not compatible");
    }
    return true;
}

static bool conditions_hold(unsigned conditions, int64_t current, int64_t when) {
    if (current == NO_EXPIRY) return !(conditions & (IF_SOME | IF_LATER));
    if (conditions & IF_NONE) return false;
    return !((conditions & IF_LATER) && when <= current) && !((conditions & IF_EARLIER) && when >= current);
}

static void set_expiry(call *c, expiry_form form) {
    unsigned conditions;
    int64_t when;
    if (!parse_conditions(c, &conditions) || !arg_expiry(c, 2, form, false, &when)) return;
    object *o = db_write(c->db, c->argv[1]);
    bool applies = o && conditions_hold(conditions, db_expiry(c->db, o), when);
    if (applies) expiry_apply(c, o, c->argv[1], when);
    reply_int(c->reply, applies);
}

static void expire_command(call *c) { set_expiry(c, IN_SECONDS); }
static void pexpire_command(call *c) { set_expiry(c, IN_MILLISECONDS); }
static void expireat_command(call *c) { set_expiry(c, AT_SECONDS); }
static void pexpireat_command(call *c) { set_expiry(c, AT_MILLISECONDS); }

static void reply_time_since(call *c, int64_t base, uint64_t unit_ms) {
    const object *o = db_inspect(c->db, c->argv[1]);
    if (!o || db_expiry(c->db, o) == NO_EXPIRY) {
        reply_int(c->reply, o ? -1 : -2);
        return;
    }
    uint64_t left = (uint64_t)max_i64(saturating_sub(db_expiry(c->db, o), base), 0);
    reply_int(c->reply, (int64_t)((left + unit_ms / 2) / unit_ms));
}

static void ttl_command(call *c) { reply_time_since(c, c->now, 1000); }
static void pttl_command(call *c) { reply_time_since(c, c->now, 1); }
static void expiretime_command(call *c) { reply_time_since(c, 0, 1000); }
static void pexpiretime_command(call *c) { reply_time_since(c, 0, 1); }

static void persist_command(call *c) {
    object *o = db_write(c->db, c->argv[1]);
    reply_int(c->reply, o && expiry_remove(c, o, c->argv[1]));
}

const command_spec expiry_commands[] = {
    {"expire", expire_command, -3, CMD_WRITE | CMD_FAST, "1.0.0", "@keyspace @write @fast", ONE_KEY(KEY_UPDATED)},
    {"pexpire", pexpire_command, -3, CMD_WRITE | CMD_FAST, "2.6.0", "@keyspace @write @fast", ONE_KEY(KEY_UPDATED)},
    {"expireat", expireat_command, -3, CMD_WRITE | CMD_FAST, "1.2.0", "@keyspace @write @fast", ONE_KEY(KEY_UPDATED)},
    {"pexpireat", pexpireat_command, -3, CMD_WRITE | CMD_FAST, "2.6.0", "@keyspace @write @fast", ONE_KEY(KEY_UPDATED)},
    {"ttl", ttl_command, 2, CMD_READONLY | CMD_RANDOM | CMD_FAST, "1.0.0", "@keyspace @read @fast", ONE_KEY(KEY_READ)},
    {"pttl", pttl_command, 2, CMD_READONLY | CMD_RANDOM | CMD_FAST, "2.6.0", "@keyspace @read @fast",
     ONE_KEY(KEY_READ)},
    {"expiretime", expiretime_command, 2, CMD_READONLY | CMD_FAST, "7.0.0", "@keyspace @read @fast", ONE_KEY(KEY_READ)},
    {"pexpiretime", pexpiretime_command, 2, CMD_READONLY | CMD_FAST, "7.0.0", "@keyspace @read @fast",
     ONE_KEY(KEY_READ)},
    {"persist", persist_command, 2, CMD_WRITE | CMD_FAST, "2.2.0", "@keyspace @write @fast", ONE_KEY(KEY_UPDATED)},
    {0},
};
