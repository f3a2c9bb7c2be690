#include "rdb/collection_codec.h"
#include "types/set.h"

typedef struct {
    rdb_in *in;
    set_value *set;
} builder;

static bool add(builder *b, slice member) {
    if (!rdb_in_keeps(b->in, set_count(b->set))) return true;
    return set_add(&b->set, member) || rdb_in_fail(b->in, "a member occurs twice");
}

static bool add_packed(void *b, const packed_item *item) {
    char digits[NUM_INT_SIZE];
    return add(b, packed_text(*item, digits));
}

static void *read_set(rdb_in *in, rdb_type type) {
    builder b = {in, set_new()};
    if (type == RDB_SET) {
        rdb_repeat (in) add(&b, rdb_read_string(in));
    } else {
        rdb_read_packed(in, type == RDB_SET_INTSET ? PACKED_INTSET : PACKED_LISTPACK, add_packed, &b);
    }
    if (set_count(b.set)) return b.set;
    set_release(b.set);
    return NULL;
}

static rdb_type type_of_set(const object *o) {
    (void)o;
    return RDB_SET;
}

static void write_set(rdb_out *out, const object *o) {
    rdb_write_len(out, set_count(object_value(o)));
    set_iterator it = set_iterate(object_value(o));
    for (slice member; set_next(&it, &member);) rdb_write_string(out, member);
}

static void rewrite_set(rdb_out *out, const object *o) {
    command_batch batch = {out, SLICE("SADD"), object_key(o), 1, .items = set_count(object_value(o))};
    set_iterator it = set_iterate(object_value(o));
    for (slice member; set_next(&it, &member);) resp_add_bulk(command_batch_next(&batch), member);
}

const value_codec set_codec = {
    .rdb_types = RDB_TYPE_BIT(RDB_SET) | RDB_TYPE_BIT(RDB_SET_INTSET) | RDB_TYPE_BIT(RDB_SET_LISTPACK),
    .read = read_set,
    .type_of = type_of_set,
    .write = write_set,
    .rewrite = rewrite_set,
};
