/* Collections are written in their plain forms, which every Redis packs again by its own limits. */
#include "rdb/elements.h"
#include "rdb/stream_codec.h"
#include "rdb/value.h"

rdb_type rdb_type_of(const object *o) {
    static const rdb_type types[TYPE_LIMIT] = {
        [TYPE_STRING] = RDB_STRING, [TYPE_LIST] = RDB_LIST, [TYPE_SET] = RDB_SET,
        [TYPE_ZSET] = RDB_ZSET,     [TYPE_HASH] = RDB_HASH, [TYPE_STREAM] = RDB_STREAM};
    return types[o->type];
}

static void write_name(void *out, const element *e) { rdb_write_string(out, e->name); }

static void write_field(void *out, const element *e) {
    rdb_write_string(out, e->name);
    rdb_write_string(out, e->value);
}

static void write_scored(void *out, const element *e) {
    uint64_t bits;
    memcpy(&bits, &e->score, sizeof bits);
    rdb_write_string(out, e->name);
    rdb_write_le64(out, bits);
}

void rdb_write_value(rdb_out *out, const object *o) {
    if (o->type == TYPE_STRING) {
        rdb_write_string(out, object_string(o));
    } else if (o->type == TYPE_STREAM) {
        rdb_write_stream(out, object_value(o));
    } else {
        rdb_write_len(out, elements_count(o));
        elements_each(o, o->type == TYPE_HASH ? write_field : o->type == TYPE_ZSET ? write_scored : write_name, out);
    }
}

static int count_bytes(void *total, slice bytes) {
    *(size_t *)total += bytes.len;
    return 0;
}

size_t rdb_value_size(const object *o) {
    size_t total = 0;
    rdb_out out = rdb_out_to(count_bytes, &total);
    rdb_write_value(&out, o);
    rdb_out_finish(&out);
    return total;
}
