/* Sorted set commands on a range of ranks, scores or members. Each turns its range into ranks first. */
#include <math.h>
#include <stdlib.h>

#include "base/mem.h"
#include "cmd/collections/family.h"
#include "cmd/collections/t_zset.h"

typedef enum { BY_RANK, BY_SCORE, BY_MEMBER } range_kind;

typedef struct {
    int64_t rank;
    double score;
    slice member;
    int beyond; /* -1 or 1 for the members "-" and "+" */
    bool open;
} bound;

typedef struct {
    range_kind kind;
    bool backward, with_scores;
    bound low, high;
    int64_t offset, limit; /* a negative limit means none */
} range;

static range range_of(range_kind kind, bool backward) {
    return (range){.kind = kind, .backward = backward, .limit = -1};
}

/* A bound is whatever strtod takes, which is more than a score may be: "", " 1" and "1e999" too. */
static bool parse_score_bound(slice text, bound *b) {
    b->open = slice_starts_with(text, SLICE("("));
    text = slice_from(text, b->open);
    if (num_parse_double(text, &b->score)) return true;
    char *copy = slice_dup(text), *end;
    b->score = strtod(copy, &end);
    bool valid = *end == '\0' && !isnan(b->score);
    mem_free(copy);
    return valid;
}

static bool parse_member_bound(slice text, bound *b) {
    b->beyond = slice_equal(text, SLICE("+")) - slice_equal(text, SLICE("-"));
    b->open = slice_starts_with(text, SLICE("("));
    if (!b->open && !slice_starts_with(text, SLICE("["))) return b->beyond != 0;
    b->member = slice_from(text, 1);
    return true;
}

/* The two bounds from `at` on. Going backward, scores and members name the high one first. */
static bool parse_bounds(call *c, size_t at, range *r) {
    if (r->kind == BY_RANK) return arg_int(c, at, &r->low.rank) && arg_int(c, at + 1, &r->high.rank);
    slice low = c->argv[at + r->backward], high = c->argv[at + !r->backward];
    if (r->kind == BY_SCORE)
        return (parse_score_bound(low, &r->low) && parse_score_bound(high, &r->high)) ||
               call_fail(c, "ERR min or max is not a float");
    return (parse_member_bound(low, &r->low) && parse_member_bound(high, &r->high)) ||
           call_fail(c, "ERR min or max not valid string range item");
}

static bool has_limit(const call *c, size_t at) { return arg_is(c, at, "limit") && at + 2 < c->argc; }
static bool parse_limit(call *c, size_t at, range *r) {
    return arg_int(c, at + 1, &r->offset) && arg_int(c, at + 2, &r->limit);
}

static bool parse_read_options(call *c, range *r) {
    for (size_t at = 4; at < c->argc; at++) {
        if (arg_is(c, at, "withscores") && (r->kind == BY_SCORE || (r->kind == BY_RANK && c->argc == 5))) {
            r->with_scores = true;
        } else if (r->kind != BY_RANK && has_limit(c, at)) {
            if (!parse_limit(c, at, r)) return false;
            at += 2;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

/* The options of ZRANGESTORE, and of ZRANGE since 6.2. They say what the bounds before them are. */
static bool parse_general_options(call *c, size_t at, bool storing, range *r) {
    for (; at < c->argc; at++) {
        if (!storing && arg_is(c, at, "withscores")) {
            r->with_scores = true;
        } else if (has_limit(c, at)) {
            if (!parse_limit(c, at, r)) return false;
            at += 2;
        } else if (!r->backward && arg_is(c, at, "rev")) {
            r->backward = true;
        } else if (r->kind == BY_RANK && arg_is(c, at, "byscore")) {
            r->kind = BY_SCORE;
        } else if (r->kind == BY_RANK && arg_is(c, at, "bylex")) {
            r->kind = BY_MEMBER;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    if (r->with_scores && r->kind == BY_MEMBER)
        return call_fail(c, "ERR syntax error, WITHSCORES not supported in combination with BYLEX");
    return r->kind != BY_RANK || r->limit == -1 ||
           call_fail(c, "ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX");
}

static size_t count_below(const zset_value *z, range_kind kind, const bound *b, bool or_equal) {
    if (kind == BY_SCORE) return zset_count_below(z, b->score, or_equal);
    if (b->beyond) return b->beyond < 0 ? 0 : zset_count(z);
    return zset_count_before(z, b->member, or_equal);
}

/* The ranks that a range selects, lowest first whatever its direction. `z` may be NULL. */
static span ranks_of(const zset_value *z, const range *r) {
    if (!z) return (span){0};
    if (r->kind == BY_RANK) {
        span ranks = span_clamped(r->low.rank, r->high.rank, zset_count(z));
        if (r->backward) ranks.first = zset_count(z) - ranks.first - ranks.count;
        return ranks;
    }
    size_t first = count_below(z, r->kind, &r->low, r->low.open);
    size_t end = count_below(z, r->kind, &r->high, !r->high.open);
    if (end <= first || (uint64_t)r->offset >= end - first) return (span){0};
    size_t count = min_size(end - first - (size_t)r->offset, (size_t)r->limit);
    return (span){r->backward ? end - (size_t)r->offset - count : first + (size_t)r->offset, count};
}

static void reply_parsed(call *c, const range *r) {
    const void *z;
    if (collection_read(c, c->argv[1], TYPE_ZSET, &z))
        reply_ranks(c->reply, z, ranks_of(z, r), r->backward, r->with_scores);
}

static void reply_range(call *c, range r) {
    if (parse_bounds(c, 2, &r) && parse_read_options(c, &r)) reply_parsed(c, &r);
}

static bool has_later_option(const call *c) {
    for (size_t at = 4; at < c->argc; at++) {
        if (arg_is(c, at, "byscore") || arg_is(c, at, "bylex") || arg_is(c, at, "rev") || arg_is(c, at, "limit"))
            return true;
    }
    return c->argc > 5 && arg_is(c, 4, "withscores") && arg_is(c, 5, "withscores");
}

/* Without a later option, errors come in 5.0's order: the bounds' first. */
static void zrange_command(call *c) {
    range r = range_of(BY_RANK, false);
    if (!has_later_option(c)) {
        reply_range(c, r);
    } else if (parse_general_options(c, 4, false, &r) && parse_bounds(c, 2, &r)) {
        reply_parsed(c, &r);
    }
}

static void zrevrange_command(call *c) { reply_range(c, range_of(BY_RANK, true)); }
static void zrangebyscore_command(call *c) { reply_range(c, range_of(BY_SCORE, false)); }
static void zrevrangebyscore_command(call *c) { reply_range(c, range_of(BY_SCORE, true)); }
static void zrangebylex_command(call *c) { reply_range(c, range_of(BY_MEMBER, false)); }
static void zrevrangebylex_command(call *c) { reply_range(c, range_of(BY_MEMBER, true)); }

static void count_range(call *c, range r) {
    const void *z;
    if (parse_bounds(c, 2, &r) && collection_read(c, c->argv[1], TYPE_ZSET, &z))
        reply_int(c->reply, (int64_t)ranks_of(z, &r).count);
}

static void zcount_command(call *c) { count_range(c, range_of(BY_SCORE, false)); }
static void zlexcount_command(call *c) { count_range(c, range_of(BY_MEMBER, false)); }

static void remove_range(call *c, range r, const char *event) {
    object *o;
    if (!parse_bounds(c, 2, &r) || !call_write(c, c->argv[1], TYPE_ZSET, &o)) return;
    zset_value *z = o ? object_value(o) : NULL;
    span ranks = ranks_of(z, &r);
    reply_int(c->reply, (int64_t)ranks.count);
    if (!ranks.count) return;
    if (r.kind == BY_MEMBER && journal_wants_effects()) {
        /* Among unequal scores, a range of members depends on the layout. Ranks mean the same everywhere. */
        element_scratch first, last;
        slice start = element_spell(&first, (int64_t)ranks.first);
        slice stop = element_spell(&last, (int64_t)(ranks.first + ranks.count - 1));
        journal_effect_words(c->db, WORDS(SLICE("ZREMRANGEBYRANK"), c->argv[1], start, stop));
    }
    zset_remove_ranks(&z, ranks.first, ranks.count);
    collection_shrunk(c, o, z, zset_count(z), (collection_event){EVENT_ZSET, event}, ranks.count);
}

static void zremrangebyrank_command(call *c) { remove_range(c, range_of(BY_RANK, false), "zremrangebyrank"); }
static void zremrangebyscore_command(call *c) { remove_range(c, range_of(BY_SCORE, false), "zremrangebyscore"); }
static void zremrangebylex_command(call *c) { remove_range(c, range_of(BY_MEMBER, false), "zremrangebylex"); }

static void zrangestore_command(call *c) {
    range r = range_of(BY_RANK, false);
    object *source;
    if (!parse_general_options(c, 5, true, &r) || !parse_bounds(c, 3, &r) ||
        !call_read(c, c->argv[2], TYPE_ZSET, &source))
        return;
    zset_draft *result = zset_draft_new(NULL);
    if (source) {
        span ranks = ranks_of(object_value(source), &r);
        zset_iterator it = zset_iterate(object_value(source), ranks.first, false);
        slice member;
        for (double score; ranks.count-- && zset_next(&it, &member, &score);) zset_draft_add(result, member, score);
    }
    zset_store_spelled_out(c, c->argv[1], zset_draft_finish(result), "zrangestore");
}

const command_spec zset_range_commands[] = {
    {"zrange", zrange_command, -4, CMD_READONLY, "1.2.0", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {"zrevrange", zrevrange_command, -4, CMD_READONLY, "1.2.0", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {"zrangebyscore", zrangebyscore_command, -4, CMD_READONLY, "1.0.5", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {"zrevrangebyscore", zrevrangebyscore_command, -4, CMD_READONLY, "2.2.0", "@read @sortedset @slow",
     ONE_KEY(KEY_READ)},
    {"zrangebylex", zrangebylex_command, -4, CMD_READONLY, "2.8.9", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {"zrevrangebylex", zrevrangebylex_command, -4, CMD_READONLY, "2.8.9", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {"zcount", zcount_command, 4, CMD_READONLY | CMD_FAST, "2.0.0", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zlexcount", zlexcount_command, 4, CMD_READONLY | CMD_FAST, "2.8.9", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zremrangebyrank", zremrangebyrank_command, 4, CMD_WRITE, "2.0.0", "@write @sortedset @slow", ONE_KEY(KEY_SHRUNK)},
    {"zremrangebyscore", zremrangebyscore_command, 4, CMD_WRITE, "1.2.0", "@write @sortedset @slow",
     ONE_KEY(KEY_SHRUNK)},
    {"zremrangebylex", zremrangebylex_command, 4, CMD_WRITE, "2.8.9", "@write @sortedset @slow", ONE_KEY(KEY_SHRUNK)},
    {"zrangestore", zrangestore_command, -5, CMD_WRITE | CMD_DENYOOM, "6.2.0", "@write @sortedset @slow",
     KEYS(KEY_AT(1, KEY_REPLACED), KEY_AT(2, KEY_READ))},
    {0},
};
