/* INCREX: a counter that keeps within bounds, and its expiry, in one step. */
#include <float.h>
#include <math.h>

#include "cmd/keys/expiry.h"
#include "cmd/strings/family.h"
#include "cmd/strings/t_string.h"

/* Each `_at` is an operand's position, or 0. */
typedef struct {
    size_t amount_at, low_at, high_at, expiry_at;
    expiry_form form;
    bool is_float, saturates, persists, keeps_expiry;
    int64_t when;
} request;

static bool takes_operand(const call *c, size_t at, const char *name, size_t *operand_at) {
    if (*operand_at || at + 1 == c->argc || !arg_is(c, at, name)) return false;
    *operand_at = at + 1;
    return true;
}

/* No option may be repeated. Returns how many words it took, or 0. */
static size_t parse_option(const call *c, size_t at, request *r) {
    expiry_form form;
    if (takes_operand(c, at, "byint", &r->amount_at) || takes_operand(c, at, "lbound", &r->low_at) ||
        takes_operand(c, at, "ubound", &r->high_at)) {
        return 2;
    }
    if (takes_operand(c, at, "byfloat", &r->amount_at)) {
        r->is_float = true;
        return 2;
    }
    if (!r->expiry_at && !r->persists && expiry_option_named(c, at, &form)) {
        r->form = form;
        r->expiry_at = at + 1;
        return 2;
    }
    bool *flag = arg_is(c, at, "saturate") ? &r->saturates : NULL;
    if (arg_is(c, at, "persist") && !r->expiry_at && !r->keeps_expiry) flag = &r->persists;
    if (arg_is(c, at, "enx") && !r->persists) flag = &r->keeps_expiry;
    if (!flag || *flag) return 0;
    *flag = true;
    return 1;
}

static bool arg_number(call *c, size_t at, const request *r, const char *name, long double *value) {
    int64_t whole;
    if (!at) return true;
    if (r->is_float)
        return num_parse_long_double(c->argv[at], value) || call_failf(c, "ERR %s is not a valid float", name);
    if (!num_parse_i64(c->argv[at], &whole)) return call_failf(c, "ERR %s is not an integer or out of range", name);
    *value = (long double)whole;
    return true;
}

/* A long double holds any 64-bit integer exactly, so both kinds of counter are worked out in one. */
typedef struct {
    long double amount, low, high;
} terms;
_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

static bool parse(call *c, request *r, terms *t) {
    *t = (terms){.amount = 1};
    for (size_t at = 2, taken; at < c->argc; at += taken) {
        taken = parse_option(c, at, r);
        if (!taken) return call_fail(c, ERR_SYNTAX);
        if (r->amount_at == at + 1 && !arg_number(c, at + 1, r, "Increment", &t->amount)) return false;
        if (isinf(t->amount)) return call_fail(c, "ERR BYFLOAT increment cannot be Infinity");
    }
    t->low = r->is_float ? -LDBL_MAX : (long double)INT64_MIN;
    t->high = r->is_float ? LDBL_MAX : (long double)INT64_MAX;
    if (!arg_number(c, r->low_at, r, "LBOUND", &t->low) || !arg_number(c, r->high_at, r, "UBOUND", &t->high))
        return false;
    if (t->low > t->high) return call_fail(c, "ERR LBOUND can't be greater than UBOUND");
    if (r->expiry_at) return arg_expiry(c, r->expiry_at, r->form, true, &r->when);
    return !r->keeps_expiry || call_fail(c, "ERR ENX flag requires an expiration");
}

static bool read_counter(call *c, const request *r, const object *o, long double *value) {
    int64_t whole = 0;
    if (o && r->is_float) {
        if (!num_parse_long_double(object_string(o), value)) return call_fail(c, ERR_NOT_FLOAT);
        return !isinf(*value) || call_fail(c, "ERR value cannot be Infinity");
    }
    if (o && !num_parse_i64(object_string(o), &whole)) return call_fail(c, ERR_NOT_INTEGER);
    *value = (long double)whole;
    return true;
}

/* False if the sum is out of bounds and may not be clamped. An integer sum beyond 2^64 is rounded, but stays beyond. */
static bool add_within_bounds(const request *r, const terms *t, long double value, long double *sum) {
    *sum = value + t->amount;
    if (*sum >= t->low && *sum <= t->high) return true;
    bool overflows = r->is_float ? isinf(*sum) : *sum < (long double)INT64_MIN || *sum > (long double)INT64_MAX;
    *sum = (overflows ? t->amount > 0 : *sum > t->high) ? t->high : t->low;
    return r->saturates;
}

static slice spell(const request *r, long double number, char *digits) {
    char *end = r->is_float ? num_format_long_double(digits, number) : num_format_i64(digits, (int64_t)number);
    return (slice){digits, (size_t)(end - digits)};
}

static void reply_number(call *c, const request *r, long double number) {
    char digits[NUM_LONG_DOUBLE_SIZE];
    if (r->is_float) {
        reply_double_text(c->reply, spell(r, number, digits));
    } else {
        reply_int(c->reply, (int64_t)number);
    }
}

static void store_counter(call *c, const request *r, object *o, long double value) {
    slice key = c->argv[1];
    bool sets_expiry = r->expiry_at && !(r->keeps_expiry && o && db_expiry(c->db, o) != NO_EXPIRY);
    if (sets_expiry && db_expiry_is_past(r->when)) {
        if (o) expiry_apply(c, o, key, r->when);
        return;
    }
    char digits[NUM_LONG_DOUBLE_SIZE];
    o = db_store_string(c->db, key, o, spell(r, value, digits), r->is_float ? STRING_TEXT : STRING_AUTO, true);
    journal_changed(c->db, key, EVENT_STRING, r->is_float ? "incrbyfloat" : "incrby", 1);
    if (r->persists) expiry_remove(c, o, key);
    if (sets_expiry) {
        db_set_expiry(c->db, o, r->when);
        journal_changed(c->db, key, EVENT_GENERIC, "expire", 0);
    }
    string_describe(c, o);
}

static void increx_command(call *c) {
    request r = {0};
    terms t;
    object *o;
    long double value = 0, sum;
    if (!parse(c, &r, &t) || !call_write(c, c->argv[1], TYPE_STRING, &o) || !read_counter(c, &r, o, &value)) return;
    bool applies = add_within_bounds(&r, &t, value, &sum);
    if (!applies) sum = value;
    long double applied = sum - value;
    if (r.is_float ? !isfinite(applied) : applied < (long double)INT64_MIN || applied > (long double)INT64_MAX) {
        call_fail(c, r.is_float ? "ERR applied increment would be Infinity" : "ERR applied increment would overflow");
        return;
    }
    reply_array(c->reply, 2);
    reply_number(c, &r, sum);
    reply_number(c, &r, applied);
    if (applies) store_counter(c, &r, o, sum);
}

const command_spec increx_commands[] = {
    {"increx", increx_command, -2, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "8.8.0", "@write @string @fast",
     ONE_KEY(KEY_EXCHANGED)},
    {0},
};
