#include "rdb/rewrite_commands.h"

#include "db/keyspace.h"
#include "rdb/elements.h"
#include "rdb/rewrite_stream.h"
#include "resp/encode.h"

enum { ELEMENTS_PER_COMMAND = 64 };

typedef struct {
    rdb_out *out;
    const object *o;
    size_t left, left_in_command;
} collection_writer;

static void begin_command(collection_writer *w) {
    value_type type = w->o->type;
    const char *name = type == TYPE_LIST ? "RPUSH" : type == TYPE_SET ? "SADD" : type == TYPE_ZSET ? "ZADD" : "HMSET";
    size_t words_each = type == TYPE_ZSET || type == TYPE_HASH ? 2 : 1;
    buf *commands = &w->out->pending;
    w->left_in_command = min_size(w->left, ELEMENTS_PER_COMMAND);
    w->left -= w->left_in_command;
    resp_add_array(commands, 2 + w->left_in_command * words_each);
    resp_add_bulk(commands, slice_of(name));
    resp_add_bulk(commands, object_key(w->o));
}

static void write_element(void *context, const element *e) {
    collection_writer *w = context;
    buf *commands = &w->out->pending;
    if (!w->left_in_command) begin_command(w);
    w->left_in_command--;
    if (w->o->type == TYPE_ZSET) {
        char digits[NUM_DOUBLE_SIZE];
        resp_add_bulk(commands, (slice){digits, (size_t)(num_format_double(digits, e->score) - digits)});
    }
    resp_add_bulk(commands, e->name);
    if (w->o->type == TYPE_HASH) resp_add_bulk(commands, e->value);
    rdb_out_spill(w->out);
}

void rewrite_value(rdb_out *out, const object *o) {
    if (o->type == TYPE_STRING) {
        resp_add_command(&out->pending, WORDS(SLICE("SET"), object_key(o), object_string(o)));
    } else if (o->type == TYPE_STREAM) {
        rewrite_stream(out, object_key(o), object_value(o));
    } else {
        elements_each(o, write_element, &(collection_writer){.out = out, .o = o, .left = elements_count(o)});
    }
}

static void write_key(rdb_out *out, const database *db, const object *o) {
    rewrite_value(out, o);
    if (db_expiry(db, o) != NO_EXPIRY) {
        resp_add_array(&out->pending, 3);
        resp_add_bulk(&out->pending, SLICE("PEXPIREAT"));
        resp_add_bulk(&out->pending, object_key(o));
        resp_add_bulk_int(&out->pending, db_expiry(db, o));
    }
    rdb_out_spill(out);
}

void rewrite_keyspace(rdb_out *out) {
    for (int i = 0; i < live_keyspace.count; i++) {
        const database *db = live_db(i);
        if (!db_size(db)) continue;
        resp_add_array(&out->pending, 2);
        resp_add_bulk(&out->pending, SLICE("SELECT"));
        resp_add_bulk_int(&out->pending, i);
        table_iterator it = {0};
        for (const object *o; !out->error && (o = table_next(&db->keys, &it));) write_key(out, db, o);
    }
}
