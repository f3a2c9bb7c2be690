/* ZUNIONSTORE, ZINTERSTORE and ZDIFFSTORE. A plain set takes part with a score of 1 for each member. */
#include <math.h>
#include <stdlib.h>

#include "base/mem.h"
#include "cmd/collections/family.h"
#include "cmd/collections/t_zset.h"

typedef enum { UNION, INTERSECTION, DIFFERENCE } operation;

/* Both pointers are NULL for a key that does not exist. */
typedef struct {
    const zset_value *zset;
    const set_value *set;
    size_t size, position;
    double weight;
    bool ignores_scores; /* each member has the score 1, as in a plain set */
} operand;

typedef struct {
    operand *operands;
    size_t count;
    zset_combiner *aggregate;
    bool counts; /* AGGREGATE COUNT: the sum of the weights */
} request;

typedef struct {
    const operand *of;
    zset_iterator in_zset;
    set_iterator in_set;
} operand_iterator;

static operand_iterator operand_iterate(const operand *of) {
    operand_iterator it = {.of = of, .in_set = set_iterate(of->set)};
    if (of->zset) it.in_zset = zset_iterate(of->zset, 0, false);
    return it;
}

static bool operand_next(operand_iterator *it, slice *member, double *score) {
    bool found = it->of->zset ? zset_next(&it->in_zset, member, score) : it->of->set && set_next(&it->in_set, member);
    if (it->of->ignores_scores) *score = 1;
    return found;
}

static bool operand_score(const operand *of, slice member, double *score) {
    bool found = of->zset ? zset_score(of->zset, member, score) : of->set && set_contains(of->set, member);
    if (of->ignores_scores) *score = 1;
    return found;
}

static bool find_operands(call *c, request *r) {
    for (size_t i = 0; i < r->count; i++) {
        const object *o = db_write(c->db, c->argv[3 + i]);
        operand *found = &r->operands[i];
        *found = (operand){.position = i, .weight = 1};
        if (!o) continue;
        if (o->type == TYPE_ZSET) {
            found->zset = object_value(o);
            found->size = zset_count(found->zset);
        } else if (o->type == TYPE_SET) {
            found->set = object_value(o);
            found->size = set_count(found->set);
        } else {
            return call_fail(c, ERR_WRONG_TYPE);
        }
    }
    return true;
}

static double zero_if_nan(double score) { return isnan(score) ? 0 : score; }

/* `total` is a number, and so is the result, even if `score` is not. */
static double take_sum(double total, double score) { return zero_if_nan(total + score); }
static double take_min(double total, double score) { return score < total ? score : total; }
static double take_max(double total, double score) { return score > total ? score : total; }

static zset_combiner *aggregate_named(const call *c, size_t at) {
    if (arg_is(c, at, "sum") || arg_is(c, at, "count")) return take_sum;
    if (arg_is(c, at, "min")) return take_min;
    return arg_is(c, at, "max") ? take_max : NULL;
}

static bool parse_options(call *c, operation op, request *r) {
    for (size_t at = 3 + r->count; at < c->argc; at++) {
        if (op != DIFFERENCE && arg_is(c, at, "weights") && r->count < c->argc - at) {
            for (size_t i = 0; i < r->count; i++) {
                if (!arg_double_or(c, ++at, &r->operands[i].weight, "ERR weight value is not a float")) return false;
            }
        } else if (op != DIFFERENCE && arg_is(c, at, "aggregate")) {
            r->aggregate = aggregate_named(c, ++at);
            if (!r->aggregate) return call_fail(c, ERR_SYNTAX);
            r->counts = arg_is(c, at, "count");
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    for (size_t i = 0; i < r->count; i++) r->operands[i].ignores_scores = r->counts || !r->operands[i].zset;
    return true;
}

/* The order of a sum shows in its last digits, and replicas repeat the command: this is 5.0's order. */
static int smaller_first(const void *a, const void *b) {
    const operand *left = a, *right = b;
    if (left->size != right->size) return left->size < right->size ? -1 : 1;
    return (left->position > right->position) - (left->position < right->position);
}

static void unite(const request *r, zset_draft *result) {
    for (const operand *of = r->operands; of < r->operands + r->count; of++) {
        operand_iterator it = operand_iterate(of);
        slice member;
        for (double score; operand_next(&it, &member, &score);)
            zset_draft_add(result, member, zero_if_nan(score * of->weight));
    }
}

static void intersect(const request *r, zset_draft *result) {
    operand_iterator it = operand_iterate(r->operands);
    slice member;
    for (double score; operand_next(&it, &member, &score);) {
        double total = zero_if_nan(score * r->operands[0].weight);
        size_t i = 1;
        for (; i < r->count && operand_score(&r->operands[i], member, &score); i++)
            total = r->aggregate(total, score * r->operands[i].weight);
        if (i == r->count) zset_draft_add(result, member, total);
    }
}

static void subtract(const request *r, zset_draft *result) {
    operand_iterator it = operand_iterate(r->operands);
    slice member;
    for (double score, other; operand_next(&it, &member, &score);) {
        size_t i = 1;
        while (i < r->count && !operand_score(&r->operands[i], member, &other)) i++;
        if (i == r->count) zset_draft_add(result, member, score);
    }
}

static void store_result(call *c, operation op, const request *r) {
    zset_draft *draft = zset_draft_new(op == UNION ? r->aggregate : NULL);
    if (op == DIFFERENCE) {
        subtract(r, draft);
        zset_store_spelled_out(c, c->argv[1], zset_draft_finish(draft), "zdiffstore");
        return;
    }
    qsort(r->operands, r->count, sizeof(operand), smaller_first);
    (op == UNION ? unite : intersect)(r, draft);
    zset_value *result = zset_draft_finish(draft);
    const char *event = op == UNION ? "zunionstore" : "zinterstore";
    if (r->counts) {
        zset_store_spelled_out(c, c->argv[1], result, event);
    } else {
        collection_store(c, c->argv[1], TYPE_ZSET, result, zset_count(result), (collection_event){EVENT_ZSET, event});
    }
}

static void run(call *c, operation op) {
    int64_t count;
    if (!arg_int(c, 2, &count)) return;
    if (count < 1) {
        call_failf(c, "ERR at least 1 input key is needed for %s",
                   op == DIFFERENCE ? "'zdiffstore' command" : "ZUNIONSTORE/ZINTERSTORE");
    } else if ((size_t)count > c->argc - 3) {
        call_fail(c, ERR_SYNTAX);
    } else {
        request r = {mem_realloc_array(NULL, (size_t)count, sizeof(operand)), (size_t)count, take_sum, false};
        if (find_operands(c, &r) && parse_options(c, op, &r)) store_result(c, op, &r);
        mem_free(r.operands);
    }
}

static void zunionstore_command(call *c) { run(c, UNION); }
static void zinterstore_command(call *c) { run(c, INTERSECTION); }
static void zdiffstore_command(call *c) { run(c, DIFFERENCE); }

const command_spec zset_algebra_commands[] = {
    {"zunionstore", zunionstore_command, -4, CMD_WRITE | CMD_DENYOOM, "2.0.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ)), SHOWN_KEYS(0, 0, 0)},
    {"zinterstore", zinterstore_command, -4, CMD_WRITE | CMD_DENYOOM, "2.0.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ)), SHOWN_KEYS(0, 0, 0)},
    {"zdiffstore", zdiffstore_command, -4, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ))},
    {0},
};
