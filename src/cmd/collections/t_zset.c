/* Sorted set commands that add, remove, look up or pop members. */
#include "cmd/collections/t_zset.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/random.h"
#include "cmd/collections/family.h"
#include "cmd/collections/pop.h"
#include "cmd/keys/scan.h"

enum { SCORES_ON_STACK = 32, WALK_RATIO = 8 /* picking more than one member in this many is quicker in one walk */ };

static void add_pair_effect(buf *out, double score, slice member) {
    char digits[NUM_DOUBLE_SIZE];
    resp_add_bulk(out, (slice){digits, (size_t)(num_format_double(digits, score) - digits)});
    resp_add_bulk(out, member);
}

static effect_batch zadd_batch(const call *c, slice key, size_t pairs) {
    return (effect_batch){.db = c->db, .name = SLICE("ZADD"), .key = key, .words_per_item = 2, .items = pairs};
}

void zset_store_spelled_out(call *c, slice key, zset_value *result, const char *event) {
    if (journal_wants_effects() && zset_count(result)) {
        journal_effect_words(c->db, WORDS(SLICE("DEL"), key));
        effect_batch batch = zadd_batch(c, key, zset_count(result));
        zset_iterator it = zset_iterate(result, 0, false);
        slice member;
        for (double score; zset_next(&it, &member, &score);) add_pair_effect(batch_next_item(&batch), score, member);
    }
    collection_store(c, key, TYPE_ZSET, result, zset_count(result), (collection_event){EVENT_ZSET, event});
}

/* ZADD */

typedef struct {
    unsigned conditions;
    bool count_changed;
    size_t first, pairs; /* where the first score is, and how many there are */
} add_request;

/* A member to add. Once it has been tried, its score is the resulting one. */
typedef struct {
    double score;
    zset_outcome outcome;
} addition;

static bool is_change(zset_outcome outcome) { return outcome == ZSET_ADDED || outcome == ZSET_CHANGED; }
static slice member_of(const call *c, const add_request *request, size_t i) {
    return c->argv[request->first + 2 * i + 1];
}

static unsigned condition_named(slice word) {
    if (slice_is(word, "nx")) return ZSET_IF_ABSENT;
    if (slice_is(word, "xx")) return ZSET_IF_PRESENT;
    if (slice_is(word, "gt")) return ZSET_IF_GREATER;
    if (slice_is(word, "lt")) return ZSET_IF_LESS;
    return slice_is(word, "incr") ? ZSET_INCREMENT : 0;
}

static bool parse_add(call *c, add_request *request) {
    size_t at = 2;
    for (; at < c->argc; at++) {
        unsigned condition = condition_named(c->argv[at]);
        if (!condition && !arg_is(c, at, "ch")) break;
        request->conditions |= condition;
        request->count_changed |= !condition;
    }
    if (at == c->argc || (c->argc - at) % 2) return call_fail(c, ERR_SYNTAX);
    request->first = at;
    request->pairs = (c->argc - at) / 2;

    unsigned given = request->conditions, exclusive = given & (ZSET_IF_ABSENT | ZSET_IF_GREATER | ZSET_IF_LESS);
    if (given & (ZSET_IF_GREATER | ZSET_IF_LESS)) call_has_later_option(c);
    if (given & ZSET_IF_ABSENT && given & ZSET_IF_PRESENT)
        return call_fail(c, "ERR XX and NX options at the same time are not compatible");
    if (exclusive & (exclusive - 1))
        return call_fail(c, "ERR GT, LT, and/or NX options at the same time are not compatible");
    if (given & ZSET_INCREMENT && request->pairs > 1)
        return call_fail(c, "ERR INCR option supports a single increment-element pair");
    return true;
}

/* 5.0 lacks GT and LT, so the effect is a plain ZADD of what changed. Any other request is its own effect: adding two
 * doubles gives the same result everywhere. */
static void describe_additions(call *c, const add_request *request, const addition *additions, size_t changes) {
    if (!(request->conditions & (ZSET_IF_GREATER | ZSET_IF_LESS)) || !journal_wants_effects()) return;
    effect_batch batch = zadd_batch(c, c->argv[1], changes);
    for (size_t i = 0; i < request->pairs; i++) {
        if (is_change(additions[i].outcome))
            add_pair_effect(batch_next_item(&batch), additions[i].score, member_of(c, request, i));
    }
}

static void reply_increment(call *c, const addition *only) {
    if (only->outcome == ZSET_NOT_A_NUMBER) {
        call_fail(c, "ERR resulting score is not a number (NaN)");
    } else if (only->outcome == ZSET_DECLINED) {
        reply_null(c->reply);
    } else {
        reply_double(c->reply, only->score);
    }
}

static void add_members(call *c, const add_request *request, addition *additions) {
    require(request->pairs > 0);
    for (size_t i = 0; i < request->pairs; i++) {
        if (!arg_double(c, request->first + 2 * i, &additions[i].score)) return;
    }
    object *o;
    if (!call_write(c, c->argv[1], TYPE_ZSET, &o)) return;
    zset_value *z = o ? object_value(o) : zset_new();
    size_t added = 0, changes = 0;
    for (size_t i = 0; i < request->pairs; i++) {
        additions[i].outcome = zset_update(&z, member_of(c, request, i), &additions[i].score, request->conditions);
        added += additions[i].outcome == ZSET_ADDED;
        changes += is_change(additions[i].outcome);
    }
    bool incrementing = request->conditions & ZSET_INCREMENT;
    if (changes) {
        collection_keep(c, c->argv[1], o, TYPE_ZSET, z);
        journal_changed(c->db, c->argv[1], EVENT_ZSET, incrementing ? "zincr" : "zadd", changes);
        describe_additions(c, request, additions, changes);
    } else if (!o) {
        zset_release(z);
    }
    if (incrementing) {
        reply_increment(c, additions);
    } else {
        reply_int(c->reply, (int64_t)(request->count_changed ? changes : added));
    }
}

static void add(call *c, unsigned conditions) {
    add_request request = {.conditions = conditions};
    if (!parse_add(c, &request)) return;
    addition few[SCORES_ON_STACK];
    addition *additions = request.pairs <= countof(few) ? few : mem_realloc_array(NULL, request.pairs, sizeof *few);
    add_members(c, &request, additions);
    if (additions != few) mem_free(additions);
}

static void zadd_command(call *c) { add(c, 0); }
static void zincrby_command(call *c) { add(c, ZSET_INCREMENT); }

/* Single members */

static void zrem_command(call *c) {
    object *o;
    if (!call_write(c, c->argv[1], TYPE_ZSET, &o)) return;
    zset_value *z = o ? object_value(o) : NULL;
    size_t removed = 0;
    for (size_t i = 2; z && i < c->argc; i++) removed += zset_remove(&z, c->argv[i]);
    if (removed) collection_shrunk(c, o, z, zset_count(z), (collection_event){EVENT_ZSET, "zrem"}, removed);
    reply_int(c->reply, (int64_t)removed);
}

static void zcard_command(call *c) {
    const void *z;
    if (collection_read(c, c->argv[1], TYPE_ZSET, &z)) reply_int(c->reply, z ? (int64_t)zset_count(z) : 0);
}

static void reply_score(reply *r, const zset_value *z, slice member) {
    double score;
    if (z && zset_score(z, member, &score)) {
        reply_double(r, score);
    } else {
        reply_null(r);
    }
}

static void zscore_command(call *c) {
    const void *z;
    if (collection_read(c, c->argv[1], TYPE_ZSET, &z)) reply_score(c->reply, z, c->argv[2]);
}

static void zmscore_command(call *c) {
    const void *z;
    if (!collection_read(c, c->argv[1], TYPE_ZSET, &z)) return;
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) reply_score(c->reply, z, c->argv[at]);
}

static void reply_rank(call *c, bool from_top) {
    bool with_score = c->argc == 4 && arg_is(c, 3, "withscore");
    if (c->argc > 3 && !with_score) {
        call_fail_arity(c);
        return;
    }
    const void *z;
    size_t rank;
    if (!collection_read(c, c->argv[1], TYPE_ZSET, &z)) return;
    if (!z || !zset_rank(z, c->argv[2], &rank)) {
        (with_score ? reply_null_array : reply_null)(c->reply);
        return;
    }
    if (with_score) reply_array(c->reply, 2);
    reply_int(c->reply, (int64_t)(from_top ? zset_count(z) - 1 - rank : rank));
    if (with_score) reply_score(c->reply, z, c->argv[2]);
}

static void zrank_command(call *c) { reply_rank(c, false); }
static void zrevrank_command(call *c) { reply_rank(c, true); }

/* Random members */

typedef struct {
    const zset_value *z;
    bool with_scores;
} draw;

static void reply_at_rank(reply *r, const draw *d, size_t rank) {
    zset_iterator it = zset_iterate(d->z, rank, false);
    slice member;
    double score;
    if (zset_next(&it, &member, &score)) reply_scored(r, member, score, d->with_scores);
}

static void reply_random_member(reply *r, const void *source) {
    const draw *d = source;
    reply_at_rank(r, d, random_below(zset_count(d->z)));
}

/* `count` is at most the set's size. */
static void reply_distinct(reply *r, const draw *d, size_t count) {
    reply_aggregate(r, d->with_scores ? SHAPE_PAIRS : SHAPE_ARRAY, count);
    size_t unseen = zset_count(d->z);
    if (count > unseen / WALK_RATIO) {
        zset_iterator it = zset_iterate(d->z, 0, false);
        slice member;
        for (double score; count && zset_next(&it, &member, &score); unseen--) {
            if (random_below(unseen) >= count) continue;
            reply_scored(r, member, score, d->with_scores);
            count--;
        }
        return;
    }
    set_value *ranks = set_new();
    while (set_count(ranks) < count) {
        element_scratch scratch;
        size_t rank = random_below(unseen);
        if (set_add(&ranks, element_spell(&scratch, (int64_t)rank))) reply_at_rank(r, d, rank);
    }
    set_release(ranks);
}

static bool parse_draw(call *c, int64_t *count, draw *d) {
    if (!arg_signed_count(c, 2, count)) return false;
    d->with_scores = c->argc == 4 && arg_is(c, 3, "withscores");
    if (c->argc > 3 && !d->with_scores) return call_fail(c, ERR_SYNTAX);
    return !d->with_scores || (*count >= -INT64_MAX / 2 && *count <= INT64_MAX / 2) ||
           call_fail(c, "ERR value is out of range");
}

static void zrandmember_command(call *c) {
    int64_t count = 1;
    const void *z;
    draw d = {0};
    if ((c->argc > 2 && !parse_draw(c, &count, &d)) || !collection_read(c, c->argv[1], TYPE_ZSET, &z)) return;
    d.z = z;
    if (c->argc == 2 && !z) {
        reply_null(c->reply);
    } else if (c->argc == 2) {
        reply_random_member(c->reply, &d);
    } else if (!z) {
        reply_array(c->reply, 0);
    } else if (count < 0) {
        reply_random_picks(c, d.with_scores ? SHAPE_PAIRS : SHAPE_ARRAY, (size_t)-count, reply_random_member, &d);
    } else {
        reply_distinct(c->reply, &d, min_size((size_t)count, zset_count(z)));
    }
}

/* Pops */

/* Replies with `count` members and scores, which must exist, and removes them. With `nested`, each pair is an array. */
static void pop_members(call *c, object *o, bool from_top, size_t count, bool nested) {
    zset_value *z = object_value(o);
    zset_iterator it = zset_iterate(z, from_top ? zset_count(z) - 1 : 0, from_top);
    slice member;
    double score;
    for (size_t i = 0; i < count && zset_next(&it, &member, &score); i++) {
        if (nested) reply_array(c->reply, 2);
        reply_bulk(c->reply, member);
        reply_double(c->reply, score);
    }
    zset_remove_ranks(&z, from_top ? zset_count(z) - count : 0, count);
    collection_shrunk(c, o, z, zset_count(z), (collection_event){EVENT_ZSET, from_top ? "zpopmax" : "zpopmin"}, count);
}

static void pop(call *c, bool from_top) {
    int64_t wanted = 1;
    object *o = NULL;
    if (c->argc > 3) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if ((c->argc == 3 && !arg_int(c, 2, &wanted)) || (wanted > 0 && !call_write(c, c->argv[1], TYPE_ZSET, &o))) return;
    size_t count = o ? min_size((size_t)wanted, zset_count(object_value(o))) : 0;
    bool nested = c->argc == 3 && c->reply->resp3;
    reply_array(c->reply, nested ? count : 2 * count);
    if (o) pop_members(c, o, from_top, count, nested);
}

static void zpopmin_command(call *c) { pop(c, false); }
static void zpopmax_command(call *c) { pop(c, true); }

static slice pop_name(bool from_top) { return from_top ? SLICE("ZPOPMAX") : SLICE("ZPOPMIN"); }

static void blocking_pop(call *c, bool from_top) {
    pop_request request = {.type = TYPE_ZSET};
    object *o = pop_parse_blocking(c, &request) ? pop_find_source(c, &request) : NULL;
    if (!o) return;
    journal_effect_words(c->db, WORDS(pop_name(from_top), object_key(o)));
    reply_array(c->reply, 3);
    reply_bulk(c->reply, object_key(o));
    pop_members(c, o, from_top, 1, false);
}

static void bzpopmin_command(call *c) { blocking_pop(c, false); }
static void bzpopmax_command(call *c) { blocking_pop(c, true); }

static void multi_pop(call *c, bool blocking) {
    pop_request request = {.type = TYPE_ZSET};
    object *o = pop_parse_multi(c, blocking, "min", "max", &request) ? pop_find_source(c, &request) : NULL;
    if (!o) return;
    size_t count = min_size(request.count, zset_count(object_value(o)));
    element_scratch scratch;
    slice count_text = element_spell(&scratch, (int64_t)count);
    journal_effect_words(c->db, WORDS(pop_name(request.from_back), object_key(o), count_text));
    reply_array(c->reply, 2);
    reply_bulk(c->reply, object_key(o));
    reply_array(c->reply, count);
    pop_members(c, o, request.from_back, count, true);
}

static void zmpop_command(call *c) { multi_pop(c, false); }
static void bzmpop_command(call *c) { multi_pop(c, true); }

static uint64_t scan_members(scan *s, void *z, uint64_t cursor) { return zset_scan(z, cursor, collection_scanned, s); }
static void zscan_command(call *c) { scan_collection(c, TYPE_ZSET, scan_members); }

const command_spec zset_commands[] = {
    {"zadd", zadd_command, -4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "1.2.0", "@write @sortedset @fast",
     ONE_KEY(KEY_UPDATED)},
    {"zincrby", zincrby_command, 4, CMD_WRITE | CMD_DENYOOM | CMD_FAST, "1.2.0", "@write @sortedset @fast",
     ONE_KEY(KEY_EXCHANGED)},
    {"zrem", zrem_command, -3, CMD_WRITE | CMD_FAST, "1.2.0", "@write @sortedset @fast", ONE_KEY(KEY_SHRUNK)},
    {"zcard", zcard_command, 2, CMD_READONLY | CMD_FAST, "1.2.0", "@read @sortedset @fast", ONE_KEY(KEY_INSPECTED)},
    {"zscore", zscore_command, 3, CMD_READONLY | CMD_FAST, "1.2.0", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zmscore", zmscore_command, -3, CMD_READONLY | CMD_FAST, "6.2.0", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zrandmember", zrandmember_command, -2, CMD_READONLY | CMD_RANDOM, "6.2.0", "@read @sortedset @slow",
     ONE_KEY(KEY_READ)},
    {"zrank", zrank_command, -3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zrevrank", zrevrank_command, -3, CMD_READONLY | CMD_FAST, "2.0.0", "@read @sortedset @fast", ONE_KEY(KEY_READ)},
    {"zpopmin", zpopmin_command, -2, CMD_WRITE | CMD_FAST, "5.0.0", "@write @sortedset @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"zpopmax", zpopmax_command, -2, CMD_WRITE | CMD_FAST, "5.0.0", "@write @sortedset @fast", ONE_KEY(KEY_TAKEN_FROM)},
    {"bzpopmin", bzpopmin_command, -3, CMD_WRITE | CMD_NOSCRIPT | CMD_FAST, "5.0.0",
     "@write @sortedset @fast @blocking", KEYS(KEY_RANGE(1, -2, 1, KEY_TAKEN_FROM))},
    {"bzpopmax", bzpopmax_command, -3, CMD_WRITE | CMD_NOSCRIPT | CMD_FAST, "5.0.0",
     "@write @sortedset @fast @blocking", KEYS(KEY_RANGE(1, -2, 1, KEY_TAKEN_FROM))},
    {"zmpop", zmpop_command, -4, CMD_WRITE, "7.0.0", "@write @sortedset @slow",
     KEYS(KEYS_COUNTED(1, 1, KEY_TAKEN_FROM))},
    {"bzmpop", bzmpop_command, -5, CMD_WRITE, "7.0.0", "@write @sortedset @slow @blocking",
     KEYS(KEYS_COUNTED(2, 1, KEY_TAKEN_FROM))},
    {"zscan", zscan_command, -3, CMD_READONLY | CMD_RANDOM, "2.8.0", "@read @sortedset @slow", ONE_KEY(KEY_READ)},
    {0},
};
