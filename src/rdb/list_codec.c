#include "rdb/collection_codec.h"
#include "rdb/ziplist.h"
#include "types/list.h"

enum { NODE_PLAIN = 1, NODE_PACKED = 2, NODE_BYTES = 8192, ZIPLIST_USUAL_OVERHEAD = 3 };

/* With no list, the element is only read. */
static bool push_packed(void *list, const packed_item *item) {
    char digits[NUM_INT_SIZE];
    if (list) list_push(list, LIST_TAIL, packed_text(*item, digits));
    return true;
}

static void read_node(rdb_in *in, rdb_type type, list_value **l) {
    uint64_t kind = type == RDB_LIST_OF_LISTPACKS ? rdb_read_len(in) : type == RDB_LIST ? NODE_PLAIN : NODE_PACKED;
    if (!rdb_in_keeps(in, list_count(*l))) l = NULL;
    if (kind == NODE_PLAIN) {
        slice element = rdb_read_string(in);
        if (l) list_push(l, LIST_TAIL, element);
    } else if (kind == NODE_PACKED) {
        rdb_read_packed(in, type == RDB_LIST_OF_LISTPACKS ? PACKED_LISTPACK : PACKED_ZIPLIST, push_packed, (void *)l);
    } else {
        rdb_in_fail(in, "a list node is of an unknown kind");
    }
}

static void *read_list(rdb_in *in, rdb_type type) {
    list_value *l = list_new();
    if (type == RDB_LIST_ZIPLIST) {
        read_node(in, type, &l);
    } else {
        rdb_repeat (in) read_node(in, type, &l);
    }
    if (list_count(l)) return l;
    list_release(l);
    return NULL;
}

static rdb_type type_of_list(const object *o) {
    (void)o;
    return RDB_LIST_OF_ZIPLISTS;
}

/* Adds an element's size to that of the node in hand, and says whether it has to start the next node instead. */
static bool starts_node(size_t *node_size, slice element) {
    size_t size = element.len + ZIPLIST_USUAL_OVERHEAD;
    bool starts = *node_size == 0 || *node_size + size > NODE_BYTES;
    *node_size = starts ? size : *node_size + size;
    return starts;
}

static void write_list(rdb_out *out, const object *o) {
    const list_value *l = object_value(o);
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

static void rewrite_list(rdb_out *out, const object *o) {
    command_batch batch = {out, SLICE("RPUSH"), object_key(o), 1, .items = list_count(object_value(o))};
    list_iterator it = list_iterate(object_value(o), 0, false);
    for (slice element; list_next(&it, &element);) resp_add_bulk(command_batch_next(&batch), element);
}

const value_codec list_codec = {
    .rdb_types = RDB_TYPE_BIT(RDB_LIST) | RDB_TYPE_BIT(RDB_LIST_ZIPLIST) | RDB_TYPE_BIT(RDB_LIST_OF_ZIPLISTS) |
                 RDB_TYPE_BIT(RDB_LIST_OF_LISTPACKS),
    .read = read_list,
    .type_of = type_of_list,
    .write = write_list,
    .rewrite = rewrite_list,
};
