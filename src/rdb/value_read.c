/* Whatever its form in the file, a collection is built through its type's own functions, one element at a time. */
#include <math.h>

#include "rdb/elements.h"
#include "rdb/packed.h"
#include "rdb/stream_codec.h"
#include "rdb/value.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

enum { SEEN_BITS = 12, SEEN_WORDS = (1 << SEEN_BITS) / 64 };
enum { SCORE_NAN = 253, SCORE_INFINITY = 254, SCORE_MINUS_INFINITY = 255, NODE_PLAIN = 1, NODE_PACKED = 2 };

#define HAS_FIELD_EXPIRIES "it is a hash with field expiries, which Redis 5.0 cannot hold"

typedef struct {
    rdb_in *in;
    value_type type;
    union {
        list_value *list;
        set_value *set;
        hash_value *hash;
        zset_value *zset;
    };
    slice name; /* a field or a member, while its value or score is read */
    bool has_name, expiry_is_next;
    buf name_copy;
    char name_digits[NUM_INT_SIZE];
    uint64_t seen[SEEN_WORDS]; /* one bit for each name in a compact value, chosen by its hash */
} builder;

/* It needs no key: names that collide cost no more than they would in HSET or ZADD. */
static uint64_t quick_hash(slice text) {
    const uint64_t odd = 0x9E3779B97F4A7C15;
    uint64_t hash = text.len;
    size_t at = 0;
    for (; at + 8 <= text.len; at += 8) hash = (hash ^ hash >> 32 ^ load_le64(text.ptr + at)) * odd;
    return (hash ^ hash >> 32 ^ load_le_partial(text.ptr + at, text.len - at)) * odd >> (64 - SEEN_BITS);
}

/* Searching a compact value for each name would make loading it quadratic. This is false for every name that has come
 * before, and for a few others, which merely take the slow way. */
static bool name_is_surely_new(builder *b) {
    uint64_t hash = quick_hash(b->name), *word = &b->seen[hash / 64], bit = UINT64_C(1) << hash % 64;
    bool is_new = !(*word & bit);
    *word |= bit;
    return is_new;
}

static bool add_field(builder *b, slice value) {
    if (hash_is_compact(b->hash) && name_is_surely_new(b) && hash_try_append(&b->hash, b->name, value)) return true;
    return hash_put(&b->hash, b->name, value) || rdb_in_fail(b->in, "a field occurs twice");
}

static bool add_scored(builder *b, double score) {
    if (isnan(score)) return rdb_in_fail(b->in, "a score is not a number");
    if (zset_is_compact(b->zset) && name_is_surely_new(b) && zset_try_append(&b->zset, b->name, score)) return true;
    return zset_put(&b->zset, b->name, score) || rdb_in_fail(b->in, "a member occurs twice");
}

static bool add_scored_text(builder *b, slice text) {
    double score;
    return add_scored(b, num_parse_double(text, &score) ? score : NAN);
}

ALWAYS_INLINE bool add_element(builder *b, slice text) {
    if (b->type == TYPE_SET) return set_add(&b->set, text) || rdb_in_fail(b->in, "a member occurs twice");
    list_push(&b->list, LIST_TAIL, text);
    return true;
}

static bool add_packed_element(void *b, const packed_item *item) {
    char digits[NUM_INT_SIZE];
    return add_element(b, packed_text(*item, digits));
}

/* Names alternate with values or scores. */
static bool add_half_of_pair(void *context, const packed_item *item) {
    builder *b = context;
    char digits[NUM_INT_SIZE];
    b->has_name = !b->has_name;
    if (b->has_name) {
        b->name = packed_text(*item, b->name_digits);
        return true;
    }
    if (b->type == TYPE_HASH) return add_field(b, packed_text(*item, digits));
    return item->text.ptr ? add_scored_text(b, item->text) : add_scored(b, (double)item->number);
}

static void read_name(builder *b) { b->name = rdb_read_string_into(b->in, &b->name_copy); }

/* Each of these reads one of the parts that a value is a run of. */

static void read_element(builder *b) { add_element(b, rdb_read_string(b->in)); }

static void read_field(builder *b) {
    read_name(b);
    add_field(b, rdb_read_string(b->in));
}

static void read_binary_scored(builder *b) {
    read_name(b);
    uint64_t bits = rdb_read_le(b->in, 8);
    double score;
    memcpy(&score, &bits, sizeof score);
    add_scored(b, score);
}

static void read_text_scored(builder *b) {
    read_name(b);
    uint8_t size = rdb_read_byte(b->in);
    if (size < SCORE_NAN) {
        add_scored_text(b, rdb_read_bytes(b->in, size));
    } else {
        add_scored(b, size == SCORE_INFINITY ? INFINITY : size == SCORE_MINUS_INFINITY ? -INFINITY : NAN);
    }
}

static void read_packed(builder *b, packed_kind kind) {
    packed_visitor *add = b->type == TYPE_HASH || b->type == TYPE_ZSET ? add_half_of_pair : add_packed_element;
    if (!packed_each(kind, rdb_read_string(b->in), add, b) || b->has_name) {
        rdb_in_fail(b->in, "its %s is damaged", packed_name(kind));
    }
}

static void read_intset(builder *b) { read_packed(b, PACKED_INTSET); }
static void read_zipmap(builder *b) { read_packed(b, PACKED_ZIPMAP); }
static void read_ziplist(builder *b) { read_packed(b, PACKED_ZIPLIST); }
static void read_listpack(builder *b) { read_packed(b, PACKED_LISTPACK); }

/* Each field and value is followed by the field's expiry, or by 0. */
static bool add_third_of_field(void *context, const packed_item *item) {
    builder *b = context;
    if (!b->expiry_is_next) {
        b->expiry_is_next = b->has_name;
        return add_half_of_pair(b, item);
    }
    b->expiry_is_next = false;
    return !item->text.ptr && (!item->number || rdb_in_fail(b->in, HAS_FIELD_EXPIRIES));
}

/* A small hash keeps this form after its last expiry has gone. */
static void read_expiring_listpack(builder *b) {
    rdb_read_le(b->in, 8); /* the earliest expiry, which may be stale */
    if (!packed_each(PACKED_LISTPACK, rdb_read_string(b->in), add_third_of_field, b) || b->has_name ||
        b->expiry_is_next)
        rdb_in_fail(b->in, "its listpack is damaged");
}

static void read_list_node(builder *b) {
    uint64_t kind = rdb_read_len(b->in);
    if (kind == NODE_PLAIN) {
        read_element(b);
    } else if (kind == NODE_PACKED) {
        read_listpack(b);
    } else {
        rdb_in_fail(b->in, "a list node is of an unknown kind");
    }
}

typedef struct {
    void (*read_part)(builder *b);
    value_type type;
    bool counted; /* the number of parts comes first; otherwise there is one */
} layout;

static const layout layouts[] = {
    [RDB_LIST] = {read_element, TYPE_LIST, true},
    [RDB_LIST_ZIPLIST] = {read_ziplist, TYPE_LIST, false},
    [RDB_LIST_OF_ZIPLISTS] = {read_ziplist, TYPE_LIST, true},
    [RDB_LIST_OF_LISTPACKS] = {read_list_node, TYPE_LIST, true},
    [RDB_SET] = {read_element, TYPE_SET, true},
    [RDB_SET_INTSET] = {read_intset, TYPE_SET, false},
    [RDB_SET_LISTPACK] = {read_listpack, TYPE_SET, false},
    [RDB_HASH] = {read_field, TYPE_HASH, true},
    [RDB_HASH_ZIPMAP] = {read_zipmap, TYPE_HASH, false},
    [RDB_HASH_ZIPLIST] = {read_ziplist, TYPE_HASH, false},
    [RDB_HASH_LISTPACK] = {read_listpack, TYPE_HASH, false},
    [RDB_HASH_EXPIRIES_LISTPACK] = {read_expiring_listpack, TYPE_HASH, false},
    [RDB_ZSET] = {read_binary_scored, TYPE_ZSET, true},
    [RDB_ZSET_TEXT_SCORES] = {read_text_scored, TYPE_ZSET, true},
    [RDB_ZSET_ZIPLIST] = {read_ziplist, TYPE_ZSET, false},
    [RDB_ZSET_LISTPACK] = {read_listpack, TYPE_ZSET, false},
};

static object *read_collection(rdb_in *in, const layout *form, slice key) {
    builder b = {.in = in, .type = form->type};
    switch (b.type) {
    case TYPE_LIST: b.list = list_new(); break;
    case TYPE_SET: b.set = set_new(); break;
    case TYPE_HASH: b.hash = hash_new(); break;
    default: b.zset = zset_new(); break;
    }
    for (uint64_t parts = form->counted ? rdb_read_len(in) : 1; parts && !in->failed; parts--) form->read_part(&b);
    buf_free(&b.name_copy);
    object *o = object_new(key, b.type, b.list);
    if (!in->failed && elements_count(o)) return o;
    object_free(o);
    return NULL;
}

static object *read_stream(rdb_in *in, rdb_type type, slice key) {
    stream *s = rdb_read_stream(in, type);
    return s ? object_new(key, TYPE_STREAM, s) : NULL;
}

object *rdb_read_value(rdb_in *in, unsigned type, slice key) {
    if (key.len > UINT32_MAX) rdb_in_fail(in, "the key is too long");
    if (in->failed) return NULL;
    if (type == RDB_STRING) {
        slice value = rdb_read_string(in);
        return in->failed ? NULL : object_new_string(key, value, STRING_AUTO);
    }
    if (type < countof(layouts) && layouts[type].read_part) return read_collection(in, &layouts[type], key);
    if (type == RDB_STREAM || type == RDB_STREAM_COUNTERS || type == RDB_STREAM_ACTIVE_TIMES ||
        type == RDB_STREAM_IDEMPOTENT || type == RDB_STREAM_RELEASED) {
        return read_stream(in, (rdb_type)type, key);
    }

    if (type == RDB_MODULE || type == RDB_MODULE_OLD) {
        rdb_in_fail(in, "it holds a module value, and modules are not supported");
    } else if (type >= RDB_HASH_EXPIRIES_FIRST && type <= RDB_HASH_EXPIRIES_LAST) {
        rdb_in_fail(in, HAS_FIELD_EXPIRIES);
    } else {
        rdb_in_fail(in, "unknown value type %u", type);
    }
    return NULL;
}
