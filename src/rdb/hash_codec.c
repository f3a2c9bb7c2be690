#include "rdb/collection_codec.h"
#include "rdb/ziplist.h"
#include "types/hash.h"

#define HAS_FIELD_EXPIRIES "it is a hash with field expiries, which Redis 5.0 cannot hold"

typedef struct {
    rdb_in *in;
    hash_value *hash;
    name_filter fields;
} builder;

static bool add(builder *b, slice field, slice value) {
    if (hash_is_compact(b->hash) && name_is_surely_new(&b->fields, field) &&
        hash_try_append(&b->hash, field, value, FIELD_NEVER_EXPIRES))
        return true;
    return hash_put(&b->hash, field, value) || rdb_in_fail(b->in, "a field occurs twice");
}

static bool add_pair(void *b, const packed_item *row) {
    char field[NUM_INT_SIZE], value[NUM_INT_SIZE];
    return add(b, packed_text(row[0], field), packed_text(row[1], value));
}

/* The third is the field's expiry, or 0. */
static bool add_triple(void *context, const packed_item *row) {
    builder *b = context;
    return !row[2].text.ptr && (!row[2].number || rdb_in_fail(b->in, HAS_FIELD_EXPIRIES)) && add_pair(b, row);
}

static void read_plain(builder *b) {
    buf name = {0};
    rdb_repeat (b->in) {
        slice field = rdb_read_string_into(b->in, &name);
        add(b, field, rdb_read_string(b->in));
    }
    buf_free(&name);
}

static void *read_hash(rdb_in *in, rdb_type type) {
    builder b = {.in = in, .hash = hash_new()};
    switch (type) {
    case RDB_HASH: read_plain(&b); break;
    case RDB_HASH_ZIPMAP: rdb_read_packed_rows(in, PACKED_ZIPMAP, 2, add_pair, &b); break;
    case RDB_HASH_ZIPLIST: rdb_read_packed_rows(in, PACKED_ZIPLIST, 2, add_pair, &b); break;
    case RDB_HASH_LISTPACK: rdb_read_packed_rows(in, PACKED_LISTPACK, 2, add_pair, &b); break;
    case RDB_HASH_TIMED_LISTPACK:
        rdb_read_le(in, 8); /* the earliest expiry, which may be stale */
        rdb_read_packed_rows(in, PACKED_LISTPACK, 3, add_triple, &b);
        break;
    default: rdb_in_fail(in, HAS_FIELD_EXPIRIES); break;
    }
    if (hash_count(b.hash)) return b.hash;
    hash_release(b.hash);
    return NULL;
}

static rdb_type type_of_hash(const object *o) { return hash_is_compact(object_value(o)) ? RDB_HASH_ZIPLIST : RDB_HASH; }

static void write_packed(rdb_out *out, const hash_value *h) {
    ziplist z = {0};
    hash_iterator it = hash_iterate(h, EXPIRED_FIELDS_TOO);
    for (slice field, value; hash_next(&it, &field, &value);) {
        ziplist_add(&z, field);
        ziplist_add(&z, value);
    }
    rdb_write_string(out, ziplist_seal(&z));
    buf_free(&z.bytes);
}

static void write_plain(rdb_out *out, const hash_value *h) {
    rdb_write_len(out, hash_count(h));
    hash_iterator it = hash_iterate(h, EXPIRED_FIELDS_TOO);
    for (slice field, value; hash_next(&it, &field, &value);) {
        rdb_write_string(out, field);
        rdb_write_string(out, value);
    }
}

static void write_hash(rdb_out *out, const object *o) {
    (type_of_hash(o) == RDB_HASH ? write_plain : write_packed)(out, object_value(o));
}

static void rewrite_hash(rdb_out *out, const object *o) {
    command_batch batch = {out, SLICE("HMSET"), object_key(o), 2, .items = hash_count(object_value(o))};
    hash_iterator it = hash_iterate(object_value(o), EXPIRED_FIELDS_TOO);
    for (slice field, value; hash_next(&it, &field, &value);) {
        buf *words = command_batch_next(&batch);
        resp_add_bulk(words, field);
        resp_add_bulk(words, value);
    }
}

const value_codec hash_codec = {
    .rdb_types = RDB_TYPE_BIT(RDB_HASH) | RDB_TYPE_BIT(RDB_HASH_ZIPMAP) | RDB_TYPE_BIT(RDB_HASH_ZIPLIST) |
                 RDB_TYPE_BIT(RDB_HASH_LISTPACK) | RDB_TYPE_BIT(RDB_HASH_TIMED_DRAFT) |
                 RDB_TYPE_BIT(RDB_HASH_TIMED_LISTPACK_DRAFT) | RDB_TYPE_BIT(RDB_HASH_TIMED) |
                 RDB_TYPE_BIT(RDB_HASH_TIMED_LISTPACK),
    .read = read_hash,
    .type_of = type_of_hash,
    .write = write_hash,
    .rewrite = rewrite_hash,
};
