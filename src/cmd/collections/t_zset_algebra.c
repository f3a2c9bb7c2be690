/* ZUNION, ZINTER and ZDIFF, their STORE forms, and ZINTERCARD. A plain set takes part with a score of 1 for each
 * member. */
#include <math.h>
#include <stdlib.h>

#include "base/arena.h"
#include "cmd/collections/family.h"
#include "cmd/collections/t_zset.h"

typedef enum { UNION, INTERSECTION, DIFFERENCE } operation;
typedef enum { TO_KEY, TO_CLIENT, COUNT_ONLY } outcome;

/* Both pointers are NULL for a key that does not exist. */
typedef struct {
    const zset_value *zset;
    const set_value *set;
    size_t size, position;
    double weight;
    bool ignores_scores; /* each member has the score 1, as in a plain set */
} operand;

typedef struct {
    operation op;
    outcome outcome;
    operand *operands;
    size_t first_key, count;
    size_t limit; /* 0 means none */
    bool with_scores;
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
    *score = 1;
    bool found = it->of->zset ? zset_next(&it->in_zset, member, score) : it->of->set && set_next(&it->in_set, member);
    if (it->of->ignores_scores) *score = 1;
    return found;
}

static bool operand_score(const operand *of, slice member, double *score) {
    *score = 1;
    bool found = of->zset ? zset_score(of->zset, member, score) : of->set && set_contains(of->set, member);
    if (of->ignores_scores) *score = 1;
    return found;
}

static bool find_operands(call *c, request *r) {
    for (size_t i = 0; i < r->count; i++) {
        const object *o = (r->outcome == TO_KEY ? db_write : db_read)(c->db, c->argv[r->first_key + i]);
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

static bool parse_options(call *c, request *r) {
    bool combines = r->op != DIFFERENCE && r->outcome != COUNT_ONLY;
    for (size_t at = r->first_key + r->count; at < c->argc; at++) {
        if (combines && arg_is(c, at, "weights") && r->count < c->argc - at) {
            for (size_t i = 0; i < r->count; i++) {
                if (!arg_double_or(c, ++at, &r->operands[i].weight, "ERR weight value is not a float")) return false;
            }
        } else if (combines && arg_is(c, at, "aggregate")) {
            r->aggregate = aggregate_named(c, ++at);
            if (!r->aggregate) return call_fail(c, ERR_SYNTAX);
            r->counts = arg_is(c, at, "count");
            if (r->counts) call_has_later_option(c);
        } else if (r->outcome == TO_CLIENT && arg_is(c, at, "withscores")) {
            r->with_scores = true;
        } else if (r->outcome == COUNT_ONLY && arg_is(c, at, "limit") && at + 1 < c->argc) {
            if (!arg_at_least(c, ++at, 0, &r->limit, "ERR LIMIT can't be negative")) return false;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    for (size_t i = 0; i < r->count; i++) r->operands[i].ignores_scores = r->counts;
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

/* With no `result` it only counts. */
static size_t intersect(const request *r, zset_draft *result) {
    operand_iterator it = operand_iterate(r->operands);
    size_t common = 0;
    slice member;
    for (double score; common <= r->limit - 1 && operand_next(&it, &member, &score);) {
        double total = zero_if_nan(score * r->operands[0].weight);
        size_t i = 1;
        for (; i < r->count && operand_score(&r->operands[i], member, &score); i++)
            total = r->aggregate(total, score * r->operands[i].weight);
        common += i == r->count;
        if (i == r->count && result) zset_draft_add(result, member, total);
    }
    return common;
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

static zset_value *combine(const request *r) {
    zset_draft *draft = zset_draft_new(r->op == UNION ? r->aggregate : NULL);
    if (r->op == UNION) unite(r, draft);
    if (r->op == INTERSECTION) intersect(r, draft);
    if (r->op == DIFFERENCE) subtract(r, draft);
    return zset_draft_finish(draft);
}

static void answer(call *c, const request *r) {
    if (r->op != DIFFERENCE) qsort(r->operands, r->count, sizeof(operand), smaller_first);
    if (r->outcome == COUNT_ONLY) {
        reply_int(c->reply, (int64_t)intersect(r, NULL));
        return;
    }
    zset_value *result = combine(r);
    const char *event = c->command->spec.name;
    if (r->outcome == TO_CLIENT) {
        reply_ranks(c->reply, result, (span){0, zset_count(result)}, false, r->with_scores);
        zset_release(result);
    } else if (r->counts || r->op == DIFFERENCE) {
        zset_store_spelled_out(c, c->argv[1], result, event);
    } else {
        collection_store(c, c->argv[1], TYPE_ZSET, result, zset_count(result), (collection_event){EVENT_ZSET, event});
    }
}

static void run(call *c, operation op, outcome wanted) {
    request r = {.op = op, .outcome = wanted, .first_key = wanted == TO_KEY ? 3 : 2, .aggregate = take_sum};
    int64_t count;
    if (!arg_int(c, r.first_key - 1, &count)) return;
    if (count < 1 && c->command->after_5_0) {
        call_failf(c, "ERR at least 1 input key is needed for '%s' command", c->command->spec.name);
    } else if (count < 1) {
        call_fail(c, "ERR at least 1 input key is needed for ZUNIONSTORE/ZINTERSTORE");
    } else if ((size_t)count > c->argc - r.first_key) {
        call_fail(c, ERR_SYNTAX);
    } else {
        r.count = (size_t)count;
        r.operands = arena_array(operand, r.count);
        if (find_operands(c, &r) && parse_options(c, &r)) answer(c, &r);
    }
}

static void zunionstore_command(call *c) { run(c, UNION, TO_KEY); }
static void zinterstore_command(call *c) { run(c, INTERSECTION, TO_KEY); }
static void zdiffstore_command(call *c) { run(c, DIFFERENCE, TO_KEY); }
static void zunion_command(call *c) { run(c, UNION, TO_CLIENT); }
static void zinter_command(call *c) { run(c, INTERSECTION, TO_CLIENT); }
static void zdiff_command(call *c) { run(c, DIFFERENCE, TO_CLIENT); }
static void zintercard_command(call *c) { run(c, INTERSECTION, COUNT_ONLY); }

const command_spec zset_algebra_commands[] = {
    {"zunionstore", zunionstore_command, -4, CMD_WRITE | CMD_DENYOOM, "2.0.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ)), SHOWN_KEYS(0, 0, 0)},
    {"zinterstore", zinterstore_command, -4, CMD_WRITE | CMD_DENYOOM, "2.0.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ)), SHOWN_KEYS(0, 0, 0)},
    {"zdiffstore", zdiffstore_command, -4, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEYS_COUNTED(2, 1, KEY_READ))},
    {"zunion", zunion_command, -3, CMD_READONLY, "6.2.0", "@read @sortedset @slow", KEYS(KEYS_COUNTED(1, 1, KEY_READ))},
    {"zinter", zinter_command, -3, CMD_READONLY, "6.2.0", "@read @sortedset @slow", KEYS(KEYS_COUNTED(1, 1, KEY_READ))},
    {"zdiff", zdiff_command, -3, CMD_READONLY, "6.2.0", "@read @sortedset @slow", KEYS(KEYS_COUNTED(1, 1, KEY_READ))},
    {"zintercard", zintercard_command, -3, CMD_READONLY, "7.0.0", "@read @sortedset @slow",
     KEYS(KEYS_COUNTED(1, 1, KEY_READ))},
    {0},
};
