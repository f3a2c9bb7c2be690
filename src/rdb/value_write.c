/* Lists, and compact hashes and sorted sets, are written as ziplists, so that files are as small as 5.0's. */
#include "rdb/elements.h"
#include "rdb/stream_codec.h"
#include "rdb/value.h"
#include "rdb/ziplist.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/zset.h"

enum { LIST_NODE_BYTES = 8192, ZIPLIST_USUAL_OVERHEAD = 3 };

rdb_type rdb_type_of(const object *o) {
    switch (o->type) {
    case TYPE_STRING: return RDB_STRING;
    case TYPE_LIST: return RDB_LIST_OF_ZIPLISTS;
    case TYPE_SET: return RDB_SET;
    case TYPE_HASH: return hash_is_compact(object_value(o)) ? RDB_HASH_ZIPLIST : RDB_HASH;
    case TYPE_ZSET: return zset_is_compact(object_value(o)) ? RDB_ZSET_ZIPLIST : RDB_ZSET;
    default: return RDB_STREAM;
    }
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

static void pack_field(void *z, const element *e) {
    ziplist_add(z, e->name);
    ziplist_add(z, e->value);
}

static void pack_scored(void *z, const element *e) {
    char digits[NUM_DOUBLE_SIZE];
    ziplist_add(z, e->name);
    ziplist_add(z, (slice){digits, (size_t)(num_format_double(digits, e->score) - digits)});
}

static void write_plain(rdb_out *out, const object *o, element_handler *write) {
    rdb_write_len(out, elements_count(o));
    elements_each(o, write, out);
}

static void write_packed(rdb_out *out, const object *o, element_handler *pack) {
    ziplist z = {0};
    elements_each(o, pack, &z);
    rdb_write_string(out, ziplist_seal(&z));
    buf_free(&z.bytes);
}

/* Adds an element's size to that of the node in hand, and says whether it has to start the next node instead. */
static bool starts_node(size_t *node_size, slice element) {
    size_t size = element.len + ZIPLIST_USUAL_OVERHEAD;
    bool starts = *node_size == 0 || *node_size + size > LIST_NODE_BYTES;
    *node_size = starts ? size : *node_size + size;
    return starts;
}

static void write_list(rdb_out *out, const list_value *l) {
    size_t nodes = 0, node_size = 0;
    slice element;
    for (list_iterator it = list_iterate(l, 0, false); list_next(&it, &element);)
        nodes += starts_node(&node_size, element);
    rdb_write_len(out, nodes);
    ziplist z = {0};
    node_size = 0;
    for (list_iterator it = list_iterate(l, 0, false); list_next(&it, &element);) {
        if (starts_node(&node_size, element) && z.count) rdb_write_string(out, ziplist_seal(&z));
        ziplist_add(&z, element);
    }
    rdb_write_string(out, ziplist_seal(&z));
    buf_free(&z.bytes);
}

void rdb_write_value(rdb_out *out, const object *o) {
    switch (rdb_type_of(o)) {
    case RDB_STRING: rdb_write_string(out, object_string(o)); break;
    case RDB_LIST_OF_ZIPLISTS: write_list(out, object_value(o)); break;
    case RDB_SET: write_plain(out, o, write_name); break;
    case RDB_HASH: write_plain(out, o, write_field); break;
    case RDB_HASH_ZIPLIST: write_packed(out, o, pack_field); break;
    case RDB_ZSET: write_plain(out, o, write_scored); break;
    case RDB_ZSET_ZIPLIST: write_packed(out, o, pack_scored); break;
    default: rdb_write_stream(out, object_value(o)); break;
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
