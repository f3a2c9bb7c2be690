/* SINTER, SUNION and SDIFF, and their STORE forms. */
#include <stdlib.h>

#include "base/mem.h"
#include "cmd/collection.h"

typedef enum { INTERSECTION, UNION, DIFFERENCE } operation;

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

/* Whether all the sets after the first have `member`, or all lack it. */
static bool others_agree(const operands *in, slice member, bool having) {
    for (size_t i = 1; i < in->count; i++) {
        if (set_contains(in->sets[i], member) != having) return false;
    }
    return true;
}

static void add_members(set_value **result, const set_value *s) {
    set_iterator it = set_iterate(s);
    for (slice member; set_next(&it, &member);) set_add(result, member);
}

/* With many small sets to take away, removing their members is less work than probing each for every member. */
static bool subtracting_is_cheaper(const operands *in) {
    size_t total = 0;
    for (size_t i = 0; i < in->count; i++) total += set_count(in->sets[i]);
    return in->count / 4 > total / set_count(in->sets[0]);
}

static set_value *combine(operation op, const operands *in) {
    set_value *result = set_new();
    if (in->count == 0) return result;
    if (op == UNION) {
        for (size_t i = 0; i < in->count; i++) add_members(&result, in->sets[i]);
    } else if (op == DIFFERENCE && subtracting_is_cheaper(in)) {
        add_members(&result, in->sets[0]);
        for (size_t i = 1; i < in->count; i++) {
            set_iterator it = set_iterate(in->sets[i]);
            for (slice member; set_next(&it, &member);) set_remove(&result, member);
        }
    } else {
        set_iterator it = set_iterate(in->sets[0]);
        for (slice member; set_next(&it, &member);) {
            if (others_agree(in, member, op == INTERSECTION)) set_add(&result, member);
        }
    }
    return result;
}

/* The commonest of these commands needs no result set. */
static void reply_intersection(reply *r, const operands *in) {
    reply_opening opening = reply_open(r, SHAPE_SET, set_count(in->sets[0]));
    size_t count = 0;
    set_iterator it = set_iterate(in->sets[0]);
    for (slice member; set_next(&it, &member);) {
        if (!others_agree(in, member, true)) continue;
        reply_bulk(r, member);
        count++;
    }
    reply_close(r, opening, count);
}

static void answer(call *c, operation op, const operands *in, const char *store_event) {
    if (op == INTERSECTION) qsort((void *)in->sets, in->count, sizeof(set_value *), smaller_first);
    if (op == INTERSECTION && in->count && !store_event) {
        reply_intersection(c->reply, in);
        return;
    }
    set_value *result = combine(op, in);
    if (store_event) {
        collection_store(c, object_new(c->argv[1], TYPE_SET, result), set_count(result),
                         (collection_event){EVENT_SET, store_event});
    } else {
        reply_members(c->reply, result);
        set_release(result);
    }
}

/* `store_event` is NULL for the forms that reply with the result. */
static void run(call *c, operation op, const char *store_event) {
    operands in = {(const set_value **)mem_realloc_array(NULL, c->argc, sizeof(set_value *)), 0};
    if (find_operands(c, op, store_event != NULL, &in)) answer(c, op, &in, store_event);
    mem_free((void *)in.sets);
}

static void sinter_command(call *c) { run(c, INTERSECTION, NULL); }
static void sunion_command(call *c) { run(c, UNION, NULL); }
static void sdiff_command(call *c) { run(c, DIFFERENCE, NULL); }
static void sinterstore_command(call *c) { run(c, INTERSECTION, "sinterstore"); }
static void sunionstore_command(call *c) { run(c, UNION, "sunionstore"); }
static void sdiffstore_command(call *c) { run(c, DIFFERENCE, "sdiffstore"); }

static const command_spec algebra_commands[] = {
    {"sinter", sinter_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, KEYS(1, -1, 1)},
    {"sunion", sunion_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, KEYS(1, -1, 1)},
    {"sdiff", sdiff_command, -2, CMD_READONLY | CMD_SORT_FOR_SCRIPT, KEYS(1, -1, 1)},
    {"sinterstore", sinterstore_command, -3, CMD_WRITE | CMD_DENYOOM, KEYS(1, -1, 1)},
    {"sunionstore", sunionstore_command, -3, CMD_WRITE | CMD_DENYOOM, KEYS(1, -1, 1)},
    {"sdiffstore", sdiffstore_command, -3, CMD_WRITE | CMD_DENYOOM, KEYS(1, -1, 1)},
    {0}};

void set_algebra_commands_setup(void) { commands_register(algebra_commands); }
