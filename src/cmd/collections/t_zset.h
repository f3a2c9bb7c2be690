/* What the files of sorted set commands share. */
#pragma once

#include "cmd/collections/collection.h"
#include "types/zset.h"

/* Stores `result` under `key`, as collection_store does, for a command that 5.0 lacks: the effects spell it out. */
void zset_store_spelled_out(call *c, slice key, zset_value *result, const char *event);

/* One item of a SHAPE_PAIRS aggregate, or without the score, of an array. */
static inline void reply_scored(reply *r, slice member, double score, bool with_score) {
    if (with_score) reply_next_pair(r, SHAPE_PAIRS);
    reply_bulk(r, member);
    if (with_score) reply_double(r, score);
}

/* The whole reply: the members of those ranks, which exist. */
static inline void reply_ranks(reply *r, const zset_value *z, span ranks, bool backward, bool with_scores) {
    reply_aggregate(r, with_scores ? SHAPE_PAIRS : SHAPE_ARRAY, ranks.count);
    if (!ranks.count) return;
    zset_iterator it = zset_iterate(z, backward ? ranks.first + ranks.count - 1 : ranks.first, backward);
    slice member;
    for (double score; ranks.count-- && zset_next(&it, &member, &score);) reply_scored(r, member, score, with_scores);
}
