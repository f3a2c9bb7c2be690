/* SINTER, SUNION and SDIFF, their STORE forms, and SINTERCARD. */
#include <stdlib.h>

#include "base/arena.h"
#include "base/mem.h"
#include "cmd/collections/collection.h"
#include "cmd/collections/family.h"

typedef enum { INTERSECTION, UNION, DIFFERENCE } operation;
enum { PROBES_PER_EDIT = 4 };

/* The sets that exist, each once it has passed the type check. None at all means an empty result. */
typedef struct {
    const set_value **sets;
    size_t count;
} operands;

/* As in 5.0, an intersection looks at no key after a missing one. */
static bool find_operands(call *c, operation op, bool storing, operands *in) {
    size_t first = storing ? 2 : 1;
    bool empty = false;
    for (size_t i = first; i < c->argc && !(empty && op == INTERSECTION); i++) {
        object *o;
        if (!(storing ? call_write : call_read)(c, c->argv[i], TYPE_SET, &o)) return false;
        if (o) in->sets[in->count++] = object_value(o);
        empty |= !o && (op == INTERSECTION || (op == DIFFERENCE && i == first));
    }
    if (empty) in->count = 0;
    return true;
}

static int smaller_first(const void *a, const void *b) {
    size_t left = set_count(*(const set_value *const *)a), right = set_count(*(const set_value *const *)b);
    return (left > right) - (left < right);
}

/* Where the members of a result go: into `*set`, or if that is NULL straight into the reply. */
typedef struct {
    set_value **set;
    reply *reply;
    size_t count;
} sink;

/* Passes on the members of `source` that all the `others` have, or that all lack. */
static void filter(sink *out, const set_value *source, const set_value **others, size_t other_count, bool having) {
    set_iterator it = set_iterate(source);
    for (slice member; set_next(&it, &member);) {
        size_t agreeing = 0;
        while (agreeing < other_count && set_contains(others[agreeing], member) == having) agreeing++;
        if (agreeing < other_count) continue;
        out->count++;
        if (out->set) {
            set_add_absent(out->set, member);
        } else {
            reply_bulk(out->reply, member);
        }
    }
}

static void combine_by_probing(sink *out, operation op, const operands *in) {
    if (op == UNION) {
        for (size_t i = 0; i < in->count; i++) filter(out, in->sets[i], in->sets, i, false);
    } else if (in->count) {
        filter(out, in->sets[0], in->sets + 1, in->count - 1, op == INTERSECTION);
    }
}

static void combine_by_editing(set_value **result, operation op, const operands *in) {
    for (size_t i = 0; i < in->count; i++) {
        set_iterator it = set_iterate(in->sets[i]);
        for (slice member; set_next(&it, &member);) (op == UNION || i == 0 ? set_add : set_remove)(result, member);
    }
}

/* Probing looks a member up in each set in turn; editing a result handles every member of every set once. */
static bool probing_is_cheaper(operation op, const operands *in) {
    if (op == INTERSECTION || in->count <= PROBES_PER_EDIT) return true;
    size_t total = 0;
    for (size_t i = 0; i < in->count; i++) total += set_count(in->sets[i]);
    return op == DIFFERENCE && in->count / PROBES_PER_EDIT <= total / set_count(in->sets[0]);
}

/* Clients see a small union of integers in numeric order, so that one has to be built. */
static bool can_reply_directly(operation op, const operands *in) {
    return in->count && probing_is_cheaper(op, in) && !(op == UNION && set_is_integers(in->sets[0]));
}

static void answer(call *c, operation op, const operands *in, const char *store_event) {
    if (!store_event && can_reply_directly(op, in)) {
        reply_opening opening = reply_open(c->reply, SHAPE_SET, set_count(in->sets[0]));
        sink out = {.reply = c->reply};
        combine_by_probing(&out, op, in);
        reply_close(c->reply, opening, out.count);
        return;
    }
    set_value *result = set_new();
    if (probing_is_cheaper(op, in)) {
        combine_by_probing(&(sink){.set = &result}, op, in);
    } else {
        combine_by_editing(&result, op, in);
    }
    if (store_event) {
        collection_store(c, c->argv[1], TYPE_SET, result, set_count(result),
                         (collection_event){EVENT_SET, store_event});
    } else {
        reply_members(c->reply, result);
        set_release(result);
    }
}

/* Sets of integers are in order, so the smallest ones are merged into one, without spelling their members out. */
static void answer_intersection(call *c, operands in, const char *store_event) {
    qsort((void *)in.sets, in.count, sizeof(set_value *), smaller_first);
    set_value *merged = NULL;
    for (; in.count > 1 && set_is_integers(in.sets[0]) && set_is_integers(in.sets[1]); in.sets++, in.count--) {
        set_value *common = set_common_integers(in.sets[0], in.sets[1]);
        if (merged) set_release(merged);
        in.sets[1] = merged = common;
    }
    answer(c, INTERSECTION, &in, store_event);
    if (merged) set_release(merged);
}

/* `store_event` is NULL for the forms that reply with the result. */
static void run(call *c, operation op, const char *store_event) {
    operands in = {(const set_value **)mem_realloc_array(NULL, c->argc, sizeof(set_value *)), 0};
    if (find_operands(c, op, store_event != NULL, &in)) {
        if (op == INTERSECTION) {
            answer_intersection(c, in, store_event);
        } else {
            answer(c, op, &in, store_event);
        }
    }
    mem_free((void *)in.sets);
}

/* A `limit` of 0 means none. */
static size_t count_common(const operands *in, size_t limit) {
    qsort((void *)in->sets, in->count, sizeof(set_value *), smaller_first);
    size_t common = 0;
    set_iterator it = set_iterate(in->sets[0]);
    for (slice member; common <= limit - 1 && set_next(&it, &member);) {
        size_t having = 1;
        while (having < in->count && set_contains(in->sets[having], member)) having++;
        common += having == in->count;
    }
    return common;
}

static bool parse_sintercard(call *c, size_t *key_count, size_t *limit) {
    if (!arg_at_least(c, 1, 1, key_count, "ERR numkeys should be greater than 0")) return false;
    if (*key_count > c->argc - 2) return call_fail(c, "ERR Number of keys can't be greater than number of args");
    for (size_t at = 2 + *key_count; at < c->argc; at += 2) {
        if (at + 1 == c->argc || !arg_is(c, at, "limit")) return call_fail(c, ERR_SYNTAX);
        if (!arg_at_least(c, at + 1, 0, limit, "ERR LIMIT can't be negative")) return false;
    }
    return true;
}

static void sintercard_command(call *c) {
    size_t key_count, limit = 0;
    if (!parse_sintercard(c, &key_count, &limit)) return;
    operands in = {arena_array(const set_value *, key_count), 0};
    for (size_t i = 0; i < key_count; i++) {
        const void *s;
        if (!collection_read(c, c->argv[2 + i], TYPE_SET, &s)) return;
        if (s) in.sets[in.count++] = s;
    }
    reply_int(c->reply, in.count && in.count == key_count ? (int64_t)count_common(&in, limit) : 0);
}

static void sinter_command(call *c) { run(c, INTERSECTION, NULL); }
static void sunion_command(call *c) { run(c, UNION, NULL); }
static void sdiff_command(call *c) { run(c, DIFFERENCE, NULL); }
static void sinterstore_command(call *c) { run(c, INTERSECTION, "sinterstore"); }
static void sunionstore_command(call *c) { run(c, UNION, "sunionstore"); }
static void sdiffstore_command(call *c) { run(c, DIFFERENCE, "sdiffstore"); }

const command_spec set_algebra_commands[] = {
    {"sinter", sinter_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "1.0.0", "@read @set @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_READ))},
    {"sintercard", sintercard_command, -3, CMD_READONLY, "7.0.0", "@read @set @slow",
     KEYS(KEYS_COUNTED(1, 1, KEY_READ))},
    {"sunion", sunion_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "1.0.0", "@read @set @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_READ))},
    {"sdiff", sdiff_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, "1.0.0", "@read @set @slow",
     KEYS(KEY_RANGE(1, -1, 1, KEY_READ))},
    {"sinterstore", sinterstore_command, -3, CMD_WRITE | CMD_DENYOOM, "1.0.0", "@write @set @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEY_RANGE(2, -1, 1, KEY_READ))},
    {"sunionstore", sunionstore_command, -3, CMD_WRITE | CMD_DENYOOM, "1.0.0", "@write @set @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEY_RANGE(2, -1, 1, KEY_READ))},
    {"sdiffstore", sdiffstore_command, -3, CMD_WRITE | CMD_DENYOOM, "1.0.0", "@write @set @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEY_RANGE(2, -1, 1, KEY_READ))},
    {0},
};
