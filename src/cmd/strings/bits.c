/* The bit commands. */
#include <strings.h>

#include "base/checked.h"
#include "base/mem.h"
#include "cmd/strings/family.h"
#include "cmd/strings/t_string.h"
#include "config/compat.h"
#include "types/bitmap.h"

__extension__ typedef __int128 wide_int;

typedef enum { OVERFLOW_WRAP, OVERFLOW_SATURATE, OVERFLOW_FAIL } overflow_rule;
typedef enum { FIELD_GET, FIELD_SET, FIELD_INCRBY, FIELD_RULE_CHANGE } field_verb;

typedef struct {
    field_verb verb;
    overflow_rule rule;
    bool is_signed;
    unsigned width;
    uint64_t offset;
    int64_t operand;
} field_step;

/* With a `width`, "#n" means the nth field of that width. */
static bool arg_bit_offset(call *c, size_t at, unsigned width, uint64_t *offset) {
    bool in_fields = width && slice_starts_with(c->argv[at], SLICE("#"));
    int64_t bits;
    if (!num_parse_i64(slice_from(c->argv[at], in_fields), &bits) || !checked_mul(bits, in_fields ? width : 1, &bits) ||
        bits < 0 || bits / 8 >= STRING_MAX_LEN) {
        return call_fail(c, "ERR bit offset is not an integer or out of range");
    }
    *offset = (uint64_t)bits;
    return true;
}

static void setbit_command(call *c) {
    uint64_t offset = 0;
    object *o;
    if (!arg_bit_offset(c, 2, 0, &offset)) return;
    if (!arg_is(c, 3, "0") && !arg_is(c, 3, "1")) {
        call_fail(c, "ERR bit is not an integer or out of range");
        return;
    }
    if (!call_write(c, c->argv[1], TYPE_STRING, &o)) return;
    bool bit = arg_is(c, 3, "1"), grows = string_of(o).len <= offset / 8;
    char *bytes = string_edit(c, c->argv[1], &o, offset / 8 + 1);
    if (!bytes) return;
    bool was = bitmap_get(object_string(o), offset, 1);
    reply_int(c->reply, was);
    bitmap_put(bytes, offset, 1, bit);
    if (grows || was != bit || !compat_at_least(COMPAT_7_0))
        journal_changed(c->db, c->argv[1], EVENT_STRING, "setbit", 1);
}

static void getbit_command(call *c) {
    uint64_t offset = 0;
    object *o;
    if (!arg_bit_offset(c, 2, 0, &offset) || !call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    reply_int(c->reply, (int64_t)bitmap_get(string_of(o), offset, 1));
}

static bool names_unit(const call *c, size_t at) {
    return at + 1 == c->argc && (arg_is(c, at, "bit") || arg_is(c, at, "byte"));
}

/* The bits from `start` to `end`, both included and each clamped. They count bytes, unless the word at `unit_at` is
 * BIT. */
static bit_range range_of(const call *c, size_t unit_at, slice text, int64_t start, int64_t end) {
    int64_t unit = arg_is(c, unit_at, "bit") ? 1 : 8, len = (int64_t)text.len * 8 / unit;
    start = max_i64(start < 0 ? start + len : start, 0);
    end = min_i64(max_i64(end < 0 ? end + len : end, 0), len - 1);
    return start > end ? (bit_range){0} : (bit_range){(uint64_t)(start * unit), (uint64_t)((end + 1) * unit)};
}

static void bitcount_command(call *c) {
    int64_t start = 0, end = -1;
    object *o;
    if (!call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    if (o && c->argc != 2 && c->argc != 4 && !names_unit(c, 4)) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if (o && c->argc >= 4 && (!arg_int(c, 2, &start) || !arg_int(c, 3, &end))) return;
    bit_range range = start < 0 && end < start ? (bit_range){0} : range_of(c, 4, string_of(o), start, end);
    reply_int(c->reply, (int64_t)bitmap_count(string_of(o), range));
}

static void bitpos_command(call *c) {
    int64_t bit, start = 0, end = -1;
    object *o;
    if (!arg_int(c, 2, &bit)) return;
    if (bit != 0 && bit != 1) {
        call_fail(c, "ERR The bit argument must be 1 or 0.");
        return;
    }
    if (!call_read(c, c->argv[1], TYPE_STRING, &o)) return;
    if (!o) {
        reply_int(c->reply, -bit);
        return;
    }
    if (c->argc > 5 && !names_unit(c, 5)) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if ((c->argc > 3 && !arg_int(c, 3, &start)) || (c->argc > 4 && !arg_int(c, 4, &end))) return;
    bit_range range = range_of(c, 5, object_string(o), start, end);
    uint64_t found = bitmap_find(object_string(o), range, bit);
    /* With no end given, the zeros past the string count. */
    bool counts = found < range.end || (bit == 0 && c->argc < 5 && range.end > 0);
    reply_int(c->reply, counts ? (int64_t)found : -1);
}

static bool arg_bit_operation(call *c, bitmap_operation *operation) {
    static const char *const names[] = {
        [BITMAP_AND] = "AND",   [BITMAP_OR] = "OR",       [BITMAP_XOR] = "XOR",     [BITMAP_NOT] = "NOT",
        [BITMAP_DIFF] = "DIFF", [BITMAP_DIFF1] = "DIFF1", [BITMAP_ANDOR] = "ANDOR", [BITMAP_ONE] = "ONE"};
    for (size_t i = 0; i < countof(names); i++) {
        if (c->argv[1].len != strlen(names[i]) || strncasecmp(c->argv[1].ptr, names[i], c->argv[1].len) != 0) continue;
        *operation = (bitmap_operation)i;
        if (i > BITMAP_NOT) call_has_later_option(c);
        if (i >= BITMAP_DIFF && i <= BITMAP_ANDOR && c->argc < 5)
            return call_failf(c, "ERR BITOP %s must be called with at least two source keys.", names[i]);
        return i != BITMAP_NOT || c->argc == 4 ||
               call_fail(c, "ERR BITOP NOT must be called with a single source key.");
    }
    return call_fail(c, ERR_SYNTAX);
}

static void bitop_command(call *c) {
    slice key = c->argv[2];
    bitmap_operation operation = BITMAP_OR;
    size_t len = 0;
    if (!arg_bit_operation(c, &operation)) return;
    for (size_t at = 3; at < c->argc; at++) {
        object *source;
        if (!call_read(c, c->argv[at], TYPE_STRING, &source)) return;
        len = max_size(len, string_of(source).len);
    }
    object *old = db_write(c->db, key);
    if (len > 0) {
        object *result = object_new_editable(key, SLICE(""));
        char *bytes = object_resize_string(result, len);
        if (!bytes) {
            object_free(result);
            call_failf(c, ERR_NO_STRING_MEMORY, len);
            return;
        }
        slice *sources = mem_realloc_array(NULL, c->argc - 3, sizeof *sources);
        for (size_t at = 3; at < c->argc; at++) sources[at - 3] = string_of(db_peek(c->db, c->argv[at]));
        bitmap_combine(bytes, len, operation, sources, c->argc - 3);
        mem_free(sources);
        if (operation > BITMAP_NOT) journal_effect_words(c->db, WORDS(SLICE("SET"), key, (slice){bytes, len}));
        db_store(c->db, result);
        journal_changed(c->db, key, EVENT_STRING, "set", 1);
    } else if (old) {
        string_delete(c, key, old);
    }
    reply_int(c->reply, (int64_t)len);
}

static bool arg_field_type(call *c, size_t at, field_step *step) {
    slice text = c->argv[at];
    int64_t width;
    step->is_signed = slice_starts_with(text, SLICE("i"));
    if (!(step->is_signed || slice_starts_with(text, SLICE("u"))) || !num_parse_i64(slice_from(text, 1), &width) ||
        width < 1 || width > (step->is_signed ? 64 : 63)) {
        return call_fail(
            c, "ERR Invalid bitfield type. Use something like i16 u8. Note that u64 is not supported but i64 is.");
    }
    step->width = (unsigned)width;
    return true;
}

static bool arg_overflow_rule(call *c, size_t at, overflow_rule *rule) {
    static const char *const names[] = {
        [OVERFLOW_WRAP] = "wrap", [OVERFLOW_SATURATE] = "sat", [OVERFLOW_FAIL] = "fail"};
    for (size_t i = 0; i < countof(names); i++) {
        *rule = (overflow_rule)i;
        if (arg_is(c, at, names[i])) return true;
    }
    return call_fail(c, "ERR Invalid OVERFLOW type specified");
}

/* Parses the step at `*at` and moves past it. `step` keeps its rule from one call to the next. */
static bool parse_field_step(call *c, size_t *at, field_step *step) {
    static const struct {
        const char *name;
        size_t words;
    } verbs[] = {[FIELD_GET] = {"get", 3},
                 [FIELD_SET] = {"set", 4},
                 [FIELD_INCRBY] = {"incrby", 4},
                 [FIELD_RULE_CHANGE] = {"overflow", 2}};
    size_t first = *at;
    for (size_t i = 0; i < countof(verbs); i++) {
        if (!arg_is(c, first, verbs[i].name) || first + verbs[i].words > c->argc) continue;
        step->verb = (field_verb)i;
        *at += verbs[i].words;
        if (i == FIELD_RULE_CHANGE) return arg_overflow_rule(c, first + 1, &step->rule);
        return arg_field_type(c, first + 1, step) && arg_bit_offset(c, first + 2, step->width, &step->offset) &&
               (i == FIELD_GET || arg_int(c, first + 3, &step->operand));
    }
    return call_fail(c, ERR_SYNTAX);
}

static int64_t as_field_value(const field_step *step, uint64_t bits) {
    uint64_t sign = UINT64_C(1) << (step->width - 1);
    bits &= sign | (sign - 1);
    return (int64_t)(step->is_signed ? (bits ^ sign) - sign : bits);
}

typedef struct {
    size_t stored, changed;
    bool wrapped_i64; /* 5.0 does that wrongly: it keeps only the sign */
} field_outcome;

/* `bytes` is the string's content, and may be NULL for a GET. */
static void run_field_step(call *c, const field_step *step, slice string, char *bytes, field_outcome *outcome) {
    int64_t old = as_field_value(step, bitmap_get(string, step->offset, step->width));
    if (step->verb == FIELD_GET) {
        reply_int(c->reply, old);
        return;
    }
    wide_int highest = ((wide_int)1 << (step->width - step->is_signed)) - 1,
             lowest = step->is_signed ? -highest - 1 : 0;
    wide_int wanted = step->verb == FIELD_INCRBY ? (wide_int)old + step->operand : step->operand;
    if (step->verb == FIELD_SET && !step->is_signed) wanted = (uint64_t)step->operand;
    bool overflows = wanted < lowest || wanted > highest;
    bool wraps_i64 = overflows && step->width == 64 && step->rule == OVERFLOW_WRAP;
    if (wraps_i64 && c->client->flags & CLIENT_SPEAKS_5) {
        wanted = wanted > highest ? -1 : 0;
    } else if (overflows) {
        if (step->rule == OVERFLOW_FAIL) {
            reply_null(c->reply);
            return;
        }
        if (step->rule == OVERFLOW_SATURATE) wanted = wanted < lowest ? lowest : highest;
    }
    bitmap_put(bytes, step->offset, step->width, (uint64_t)wanted);
    reply_int(c->reply, step->verb == FIELD_SET ? old : as_field_value(step, (uint64_t)wanted));
    outcome->stored++;
    outcome->changed += old != as_field_value(step, (uint64_t)wanted);
    outcome->wrapped_i64 |= wraps_i64;
}

/* The effect as the bytes that each step has left. */
static void describe_fields(call *c, slice string) {
    field_step step = {.width = 1};
    for (size_t at = 2; at < c->argc && parse_field_step(c, &at, &step);) {
        if (step.verb != FIELD_SET && step.verb != FIELD_INCRBY) continue;
        char digits[NUM_INT_SIZE];
        int64_t first = (int64_t)(step.offset / 8), last = (int64_t)((step.offset + step.width - 1) / 8);
        slice offset = {digits, (size_t)(num_format_i64(digits, first) - digits)};
        journal_effect_words(c->db, WORDS(SLICE("SETRANGE"), c->argv[1], offset, string_range(string, first, last)));
    }
}

/* From 7.0 on, a write that leaves the bits as they were is no change. */
static void record_fields(call *c, size_t writes, bool grew, const field_outcome *outcome) {
    size_t changes = !compat_at_least(COMPAT_7_0) ? writes : grew ? outcome->stored : outcome->changed;
    if (changes || grew)
        journal_changed(c->db, c->argv[1], EVENT_STRING, changes ? "setbit" : NULL, max_size(changes, 1));
}

static void bitfield_command(call *c) {
    size_t replies = 0, writes = 0, len = 0;
    field_step step = {.width = 1};
    for (size_t at = 2; at < c->argc;) {
        if (!parse_field_step(c, &at, &step)) return;
        replies += step.verb != FIELD_RULE_CHANGE;
        if (step.verb != FIELD_SET && step.verb != FIELD_INCRBY) continue;
        writes++;
        len = max_size(len, (step.offset + step.width + 7) / 8);
    }
    if (writes && (c->command->spec.flags & CMD_READONLY)) {
        call_fail(c, "ERR BITFIELD_RO only supports the GET subcommand");
        return;
    }
    object *o;
    if (!(writes ? call_write : call_read)(c, c->argv[1], TYPE_STRING, &o)) return;
    bool grows = string_of(o).len < len;
    char *bytes = writes ? string_edit(c, c->argv[1], &o, len) : NULL;
    if (writes && !bytes) return;
    reply_array(c->reply, replies);
    step.rule = OVERFLOW_WRAP;
    field_outcome outcome = {0};
    for (size_t at = 2; at < c->argc && parse_field_step(c, &at, &step);) {
        if (step.verb != FIELD_RULE_CHANGE) run_field_step(c, &step, string_of(o), bytes, &outcome);
    }
    if (outcome.wrapped_i64) describe_fields(c, string_of(o));
    record_fields(c, writes, grows, &outcome);
}

static void bitfield_keys(const slice *argv, size_t argc, key_visitor *visitor) {
    size_t at = 2;
    while (at < argc && (slice_is(argv[at], "get") || slice_is(argv[at], "overflow")))
        at += slice_is(argv[at], "get") ? 3 : 2;
    key_visit(visitor, 1, at == argc ? KEY_READ : KEY_EXCHANGED);
}

const command_spec bit_commands[] = {
    {"setbit", setbit_command, 4, CMD_WRITE | CMD_DENYOOM, "2.2.0", "@write @bitmap @slow", ONE_KEY(KEY_EXCHANGED)},
    {"getbit", getbit_command, 3, CMD_READONLY | CMD_FAST, "2.2.0", "@read @bitmap @fast", ONE_KEY(KEY_READ)},
    {"bitcount", bitcount_command, -2, CMD_READONLY, "2.6.0", "@read @bitmap @slow", ONE_KEY(KEY_READ)},
    {"bitpos", bitpos_command, -3, CMD_READONLY, "2.8.7", "@read @bitmap @slow", ONE_KEY(KEY_READ)},
    {"bitop", bitop_command, -4, CMD_WRITE | CMD_DENYOOM, "2.6.0", "@write @bitmap @slow",
     KEYS(KEY_AT(2, KEY_REPLACED), KEY_RANGE(3, -1, 1, KEY_READ))},
    {"bitfield", bitfield_command, -2, CMD_WRITE | CMD_DENYOOM, "3.2.0", "@write @bitmap @slow",
     ONE_KEY(KEY_EXCHANGED | KEY_VARIABLE), .find_keys = bitfield_keys},
    {"bitfield_ro", bitfield_command, -2, CMD_READONLY | CMD_FAST, "6.0.0", "@read @bitmap @fast", ONE_KEY(KEY_READ)},
    {0},
};
