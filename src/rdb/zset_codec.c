#include <math.h>

#include "rdb/collection_codec.h"
#include "rdb/ziplist.h"
#include "types/zset.h"

enum { SCORE_NAN = 253, SCORE_INFINITY = 254, SCORE_MINUS_INFINITY = 255 };

typedef struct {
    rdb_in *in;
    zset_value *zset;
    zset_appender appender;
    name_filter members;
} builder;

static bool add(builder *b, slice member, double score) {
    if (isnan(score)) return rdb_in_fail(b->in, "a score is not a number");
    if (!rdb_in_keeps(b->in, zset_count(b->zset))) return true;
    if (zset_is_compact(b->zset) && name_is_surely_new(&b->members, member) &&
        zset_try_append(&b->zset, &b->appender, member, score))
        return true;
    return zset_put(&b->zset, member, score) || rdb_in_fail(b->in, "a member occurs twice");
}

static double score_in(slice text) {
    double score;
    return num_parse_double(text, &score) ? score : NAN;
}

static bool add_packed(void *b, const packed_item *row) {
    char digits[NUM_INT_SIZE];
    return add(b, packed_text(row[0], digits), row[1].text.ptr ? score_in(row[1].text) : (double)row[1].number);
}

static double read_score(rdb_in *in, rdb_type type) {
    if (type == RDB_ZSET) {
        uint64_t bits = rdb_read_le(in, 8);
        double score;
        memcpy(&score, &bits, sizeof score);
        return score;
    }
    uint8_t size = rdb_read_byte(in);
    if (size < SCORE_NAN) return score_in(rdb_read_bytes(in, size));
    return size == SCORE_INFINITY ? INFINITY : size == SCORE_MINUS_INFINITY ? -INFINITY : NAN;
}

static void *read_zset(rdb_in *in, rdb_type type) {
    builder b = {.in = in, .zset = zset_new()};
    if (type == RDB_ZSET || type == RDB_ZSET_TEXT_SCORES) {
        buf name = {0};
        rdb_repeat (in) {
            slice member = rdb_read_string_into(in, &name);
            add(&b, member, read_score(in, type));
        }
        buf_free(&name);
    } else {
        rdb_read_packed_rows(in, type == RDB_ZSET_ZIPLIST ? PACKED_ZIPLIST : PACKED_LISTPACK, 2, add_packed, &b);
    }
    if (zset_count(b.zset)) return b.zset;
    zset_release(b.zset);
    return NULL;
}

static rdb_type type_of_zset(const object *o) { return zset_is_compact(object_value(o)) ? RDB_ZSET_ZIPLIST : RDB_ZSET; }

static slice spell(char digits[NUM_DOUBLE_SIZE], double score) {
    return (slice){digits, (size_t)(num_format_double(digits, score) - digits)};
}

static void write_packed(rdb_out *out, const zset_value *zset) {
    ziplist z = {0};
    zset_iterator it = zset_iterate(zset, 0, false);
    char digits[NUM_DOUBLE_SIZE];
    double score;
    for (slice member; zset_next(&it, &member, &score);) {
        ziplist_add(&z, member);
        ziplist_add(&z, spell(digits, score));
    }
    rdb_write_string(out, ziplist_seal(&z));
    buf_free(&z.bytes);
}

static void write_plain(rdb_out *out, const zset_value *zset) {
    rdb_write_len(out, zset_count(zset));
    zset_iterator it = zset_iterate(zset, 0, false);
    double score;
    for (slice member; zset_next(&it, &member, &score);) {
        uint64_t bits;
        memcpy(&bits, &score, sizeof bits);
        rdb_write_string(out, member);
        rdb_write_le64(out, bits);
    }
}

static void write_zset(rdb_out *out, const object *o) {
    (type_of_zset(o) == RDB_ZSET ? write_plain : write_packed)(out, object_value(o));
}

static void rewrite_zset(rdb_out *out, const object *o) {
    command_batch batch = {out, SLICE("ZADD"), object_key(o), 2, .items = zset_count(object_value(o))};
    zset_iterator it = zset_iterate(object_value(o), 0, false);
    char digits[NUM_DOUBLE_SIZE];
    double score;
    for (slice member; zset_next(&it, &member, &score);) {
        buf *words = command_batch_next(&batch);
        resp_add_bulk(words, spell(digits, score));
        resp_add_bulk(words, member);
    }
}

const value_codec zset_codec = {
    .rdb_types = RDB_TYPE_BIT(RDB_ZSET) | RDB_TYPE_BIT(RDB_ZSET_TEXT_SCORES) | RDB_TYPE_BIT(RDB_ZSET_ZIPLIST) |
                 RDB_TYPE_BIT(RDB_ZSET_LISTPACK),
    .read = read_zset,
    .type_of = type_of_zset,
    .write = write_zset,
    .rewrite = rewrite_zset,
};
