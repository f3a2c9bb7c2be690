#include "server/debug_inspect.h"

#include <inttypes.h>
#include <limits.h>

#include "cmd/keys/keys.h"
#include "db/keyspace.h"
#include "db/usage.h"
#include "exec/payload_wait.h"
#include "rdb/value.h"
#include "server/digest.h"
#include "server/footprint.h"
#include "stream/check.h"
#include "stream/describe.h"
#include "types/list.h"

static void reply_digest(reply *r, data_digest d) {
    char hex[2 * DIGEST_SIZE];
    for (size_t i = 0; i < sizeof hex; i++) hex[i] = "0123456789abcdef"[d.bytes[i / 2] >> (i % 2 ? 0 : 4) & 0xf];
    reply_status(r, (slice){hex, sizeof hex});
}

void debug_digest(call *c) {
    size_t mark = payloads_begin_in_place(c);
    reply_digest(c->reply, digest_of_keyspace());
    payloads_end(c, mark);
}

void debug_digest_value(call *c) {
    size_t mark = payloads_begin_in_place(c);
    reply_array(c->reply, c->argc - 2);
    for (size_t at = 2; at < c->argc; at++) {
        const object *o = db_peek(c->db, c->argv[at]);
        reply_digest(c->reply, o ? digest_of_value(c->db, o) : (data_digest){0});
    }
    payloads_end(c, mark);
}

/* Neither expires nor touches the key. Replies with the error if there is none. */
static const object *inspected_key(call *c) {
    const object *o = db_find_raw(c->db, c->argv[2]);
    if (!o) call_fail(c, ERR_NO_SUCH_KEY);
    return o;
}

static bool has_encoding(const object *o, const char *encoding) { return strcmp(object_encoding(o), encoding) == 0; }

void debug_object(call *c) {
    const object *o = inspected_key(c);
    if (!o) return;
    buf text = {0};
    buf_printf(&text,
               "Value at:%p refcount:%" PRId64 " encoding:%s serializedlength:%zu lru:%u lru_seconds_idle:%" PRId64,
               (const void *)o, keys_reported_refcount(o), object_encoding(o), rdb_value_size(o), (unsigned)o->usage,
               usage_idle_seconds(o));
    if (o->type == TYPE_LIST) {
        const list_value *list = object_value(o);
        size_t chunks = list_chunk_count(list);
        buf_printf(&text,
                   " ql_nodes:%zu ql_avg_node:%.2f ql_ziplist_max:%" PRId64
                   " ql_compressed:%d ql_uncompressed_size:%zu",
                   chunks, (double)list_count(list) / (double)chunks, settings.list_max_ziplist_size,
                   settings.list_compress_depth > 0, list_packed_bytes(list));
    }
    reply_status(c->reply, buf_slice(&text));
    buf_free(&text);
}

void debug_sdslen(call *c) {
    const object *o = inspected_key(c);
    if (!o) return;
    if (o->type != TYPE_STRING || has_encoding(o, "int")) {
        call_fail(c, "ERR Not an sds encoded string.");
        return;
    }
    size_t length = object_string(o).len, own_size = mem_size_of(o);
    size_t capacity = object_string_capacity(o);
    reply_statusf(
        c->reply,
        "key_sds_len:%zu, key_sds_avail:0, key_zmalloc: %zu, val_sds_len:%zu, val_sds_avail:%zu, val_zmalloc: %zu",
        object_key(o).len, own_size, length, capacity - length, object_memory(o, 0) - own_size);
}

static void reply_packed_size(call *c, bool or_list) {
    const object *o = inspected_key(c);
    if (!o) return;
    if (!has_encoding(o, "ziplist") && !(or_list && o->type == TYPE_LIST)) {
        call_fail(c, "ERR Not a ziplist encoded object.");
        return;
    }
    reply_statusf(c->reply, "A packed %s of %zu bytes, key included", object_type_name(o), object_memory(o, 0));
}

void debug_ziplist(call *c) { reply_packed_size(c, false); }
void debug_packed(call *c) { reply_packed_size(c, true); }

static void reply_report(call *c, buf *text) {
    reply_verbatim(c->reply, buf_slice(text));
    buf_free(text);
}

void debug_htstats(call *c) {
    int64_t index;
    if (!arg_int(c, 2, &index)) return;
    if (index < 0 || index >= live_keyspace.count) {
        call_fail(c, "ERR Out of range database");
        return;
    }
    const database *db = live_db((int)index);
    db_overhead tables = db_measure_overhead(db);
    buf text = {0};
    buf_printf(&text, "[Dictionary HT]\n number of elements: %zu\n buckets: %zu\n bytes: %zu\n", db_size(db),
               tables.key_buckets, tables.key_bytes);
    buf_printf(&text, "[Expires HT]\n number of elements: %zu\n bytes: %zu\n", db_volatile_count(db),
               tables.expiry_bytes);
    reply_report(c, &text);
}

void debug_htstats_key(call *c) {
    const object *o = inspected_key(c);
    if (!o) return;
    if (!has_encoding(o, "hashtable") && !has_encoding(o, "skiplist")) {
        call_fail(c, "ERR The value stored at the specified key is not represented using an hash table");
        return;
    }
    buf text = {0};
    buf_printf(&text, "Hash table of a %s\n bytes, with the elements: %zu\n", object_type_name(o), object_memory(o, 0));
    reply_report(c, &text);
}

void debug_structsize(call *c) {
    buf text = {0};
    buf_printf(&text, "bits:%zu object:%zu long_string:%zu table:%zu client:%zu", sizeof(void *) * CHAR_BIT,
               sizeof(object), sizeof(long_string), sizeof(table), sizeof(client));
    reply_bulk(c->reply, buf_slice(&text));
    buf_free(&text);
}

typedef struct {
    reply *reply;
    size_t count;
} line_list;

static void add_line(void *context, slice text) {
    line_list *lines = context;
    reply_bulk(lines->reply, text);
    lines->count++;
}

void debug_stream_state(call *c) {
    const object *o = inspected_key(c);
    if (!o) return;
    if (o->type != TYPE_STREAM) {
        call_fail(c, ERR_WRONG_TYPE);
        return;
    }
    if (!payloads_need_value(c, o)) return;
    stream_check(object_value(o));
    line_list lines = {c->reply, 0};
    reply_opening opening = reply_open(c->reply, SHAPE_ARRAY, 1);
    stream_describe(object_value(o), c->now, add_line, &lines);
    reply_close(c->reply, opening, lines.count);
}
