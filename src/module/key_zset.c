/* A module's access to sorted sets. */
#include <math.h>

#include "module/key.h"
#include "types/zset.h"

static int update(module_key *key, double *score, const module_string *member, int *flags, unsigned conditions) {
    static const int told[] = {[ZSET_ADDED] = REDISMODULE_ZADD_ADDED,
                               [ZSET_CHANGED] = REDISMODULE_ZADD_UPDATED,
                               [ZSET_DECLINED] = REDISMODULE_ZADD_NOP,
                               [ZSET_NOT_A_NUMBER] = 0};
    object *o;
    if (!key_may_edit(key, TYPE_ZSET, &o)) return REDISMODULE_ERR;
    if (flags && (*flags & REDISMODULE_ZADD_XX)) conditions |= ZSET_IF_PRESENT;
    if (flags && (*flags & REDISMODULE_ZADD_NX)) conditions |= ZSET_IF_ABSENT;
    zset_value *zset = o ? object_value(o) : zset_new();
    zset_outcome outcome =
        isnan(*score) ? ZSET_NOT_A_NUMBER : zset_update(&zset, string_bytes(member), score, conditions);
    key_keep(key, o, TYPE_ZSET, zset, zset_count(zset));
    if (flags) *flags = told[outcome];
    return api_result(outcome != ZSET_NOT_A_NUMBER);
}

int api_ZsetAdd(module_key *key, double score, module_string *ele, int *flagsptr) {
    return update(key, &score, ele, flagsptr, 0);
}

int api_ZsetIncrby(module_key *key, double score, module_string *ele, int *flagsptr, double *newscore) {
    int result = update(key, &score, ele, flagsptr, ZSET_INCREMENT);
    if (newscore && result == REDISMODULE_OK) *newscore = score;
    return result;
}

static const zset_value *zset_of(const module_key *key) {
    object *o;
    return key_holds(key, TYPE_ZSET, &o) && o ? object_value(o) : NULL;
}

int api_ZsetScore(module_key *key, module_string *ele, double *score) {
    return api_result(zset_of(key) && zset_score(zset_of(key), string_bytes(ele), score));
}

int api_ZsetRem(module_key *key, module_string *ele, int *deleted) {
    object *o;
    if (!key_may_edit(key, TYPE_ZSET, &o)) return REDISMODULE_ERR;
    zset_value *zset = o ? object_value(o) : NULL;
    bool removed = zset && zset_remove(&zset, string_bytes(ele));
    if (removed) key_keep(key, o, TYPE_ZSET, zset, zset_count(zset));
    if (deleted) *deleted = removed;
    return REDISMODULE_OK;
}

/* Ranges. The place is a rank, which is checked against the set at each use. */

static size_t rank_of(const zset_value *zset, const zset_range *range, bool high) {
    const struct range_bound *bound = high ? &range->high : &range->low;
    if (!range->by_member) return zset_count_below(zset, bound->score, high != bound->excluded);
    slice text = string_bytes(bound->member);
    if (text.ptr[0] == '-' || text.ptr[0] == '+') return text.ptr[0] == '-' ? 0 : zset_count(zset);
    return zset_count_before(zset, slice_from(text, 1), high != (text.ptr[0] == '('));
}

static bool is_in_range(const module_key *key, size_t rank) {
    const zset_value *zset = zset_of(key);
    return zset && rank >= rank_of(zset, &key->range, false) && rank < rank_of(zset, &key->range, true);
}

static int start_range(module_key *key, zset_range range, bool at_end) {
    const zset_value *zset = zset_of(key);
    if (!zset) return REDISMODULE_ERR;
    if (range.by_member) {
        api_RetainString(NULL, range.low.member);
        api_RetainString(NULL, range.high.member);
    }
    api_ZsetRangeStop(key);
    key->range = range;
    key->rank = rank_of(zset, &range, at_end) - at_end;
    key->has_current = is_in_range(key, key->rank);
    key->may_step = key->has_current;
    return REDISMODULE_OK;
}

static zset_range by_score(double min, double max, int minex, int maxex) {
    return (zset_range){.low = {.score = isnan(min) ? INFINITY : min, .excluded = minex},
                        .high = {.score = isnan(max) ? -INFINITY : max, .excluded = maxex}};
}

int api_ZsetFirstInScoreRange(module_key *key, double min, double max, int minex, int maxex) {
    return start_range(key, by_score(min, max, minex, maxex), false);
}
int api_ZsetLastInScoreRange(module_key *key, double min, double max, int minex, int maxex) {
    return start_range(key, by_score(min, max, minex, maxex), true);
}

static bool is_member_bound(const module_string *s) {
    return s->bytes[0] == '(' || s->bytes[0] == '[' || (s->len == 1 && (s->bytes[0] == '-' || s->bytes[0] == '+'));
}

static int start_by_member(module_key *key, module_string *min, module_string *max, bool at_end) {
    if (!is_member_bound(min) || !is_member_bound(max)) return REDISMODULE_ERR;
    return start_range(key, (zset_range){.by_member = true, .low.member = min, .high.member = max}, at_end);
}

int api_ZsetFirstInLexRange(module_key *key, module_string *min, module_string *max) {
    return start_by_member(key, min, max, false);
}
int api_ZsetLastInLexRange(module_key *key, module_string *min, module_string *max) {
    return start_by_member(key, min, max, true);
}

module_string *api_ZsetRangeCurrentElement(module_key *key, double *score) {
    if (!key || !key->has_current || !zset_of(key)) return NULL;
    zset_iterator it = zset_iterate(zset_of(key), key->rank, false);
    slice member;
    double unwanted;
    return zset_next(&it, &member, score ? score : &unwanted) ? string_new(key->ctx, member) : NULL;
}

static int step_to(module_key *key, size_t rank) {
    bool possible = key->has_current && is_in_range(key, rank);
    if (possible) key->rank = rank;
    key->may_step &= possible;
    return possible;
}

int api_ZsetRangeNext(module_key *key) { return key && step_to(key, key->rank + 1); }
int api_ZsetRangePrev(module_key *key) { return key && step_to(key, key->rank - 1); }
int api_ZsetRangeEndReached(module_key *key) { return !key || !key->may_step; }

void api_ZsetRangeStop(module_key *key) {
    if (!key) return;
    api_FreeString(NULL, key->range.low.member);
    api_FreeString(NULL, key->range.high.member);
    key->range = (zset_range){0};
    key->has_current = key->may_step = false;
}
