#include "rdb/collection_codec.h"
#include "rdb/hash_notes.h"
#include "rdb/ziplist.h"
#include "types/hash.h"

typedef struct {
    rdb_in *in;
    hash_value *hash;
    name_filter fields;
} builder;

static bool add(builder *b, slice field, slice value, int64_t expiry) {
    if (!rdb_in_keeps(b->in, hash_count(b->hash))) return true;
    if (hash_is_compact(b->hash) && name_is_surely_new(&b->fields, field) &&
        hash_try_append(&b->hash, field, value, expiry))
        return true;
    return hash_put_expiring(&b->hash, field, value, expiry) || rdb_in_fail(b->in, "a field occurs twice");
}

static bool add_row(builder *b, const packed_item *row, int64_t expiry) {
    char field[NUM_INT_SIZE], value[NUM_INT_SIZE];
    return add(b, packed_text(row[0], field), packed_text(row[1], value), expiry);
}

/* The expiry `base + stored`, where a `stored` of 0 means none. */
static int64_t expiry_from(rdb_in *in, uint64_t stored, uint64_t base) {
    if (stored == 0) return FIELD_NEVER_EXPIRES;
    if (stored < INT64_MAX && base + stored < INT64_MAX) return max_i64((int64_t)(base + stored), 1);
    rdb_in_fail(in, "the expiry of a field is out of range");
    return FIELD_NEVER_EXPIRES;
}

static bool add_pair(void *b, const packed_item *row) { return add_row(b, row, FIELD_NEVER_EXPIRES); }

static bool add_triple(void *context, const packed_item *row) {
    builder *b = context;
    return !row[2].text.ptr && add_row(b, row, expiry_from(b->in, (uint64_t)row[2].number, 0));
}

/* With `timed`, each field is preceded by its expiry, counted from `base`. */
static void read_plain(builder *b, bool timed, uint64_t base) {
    buf name = {0};
    rdb_repeat (b->in) {
        int64_t expiry = expiry_from(b->in, timed ? rdb_read_len(b->in) : 0, base);
        slice field = rdb_read_string_into(b->in, &name);
        add(b, field, rdb_read_string(b->in), expiry);
    }
    buf_free(&name);
}

/* Each value is followed by its expiry, or by -1. */
static void read_valkeys(builder *b) {
    buf name = {0}, content = {0};
    rdb_repeat (b->in) {
        slice field = rdb_read_string_into(b->in, &name), value = rdb_read_string_into(b->in, &content);
        int64_t stored = (int64_t)rdb_read_le(b->in, 8);
        add(b, field, value, stored == -1 ? FIELD_NEVER_EXPIRES : min_i64(max_i64(stored, 1), FIELD_NEVER_EXPIRES - 1));
    }
    buf_free(&name);
    buf_free(&content);
}

static void *read_hash(rdb_in *in, rdb_type type) {
    builder b = {.in = in, .hash = hash_new()};
    switch (type) {
    case RDB_HASH: read_plain(&b, false, 0); break;
    case RDB_HASH_ZIPMAP: rdb_read_packed_rows(in, PACKED_ZIPMAP, 2, add_pair, &b); break;
    case RDB_HASH_ZIPLIST: rdb_read_packed_rows(in, PACKED_ZIPLIST, 2, add_pair, &b); break;
    case RDB_HASH_LISTPACK: rdb_read_packed_rows(in, PACKED_LISTPACK, 2, add_pair, &b); break;
    case RDB_HASH_TIMED_LISTPACK:
        rdb_read_le(in, 8); /* the earliest expiry, which may be stale */
        rdb_read_packed_rows(in, PACKED_LISTPACK, 3, add_triple, &b);
        break;
    case RDB_HASH_TIMED_LISTPACK_DRAFT: rdb_read_packed_rows(in, PACKED_LISTPACK, 3, add_triple, &b); break;
    case RDB_HASH_TIMED: read_plain(&b, true, rdb_read_le(in, 8) - 1); break;
    default:
        if (in->from_valkey) {
            read_valkeys(&b);
        } else {
            read_plain(&b, true, 0);
        }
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
    if (!notes_needed_by(o)) return;
    note_writer notes = note_writer_for_rewrite(out, &hash_notes.kind, &batch.key);
    hash_notes.write(&notes, o);
    note_finish(&notes);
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
    .notes = &hash_notes,
};
