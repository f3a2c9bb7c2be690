#include "rdb/value.h"

#include "resp/encode.h"

static const value_codec *codec_of(const object *o) { return object_ops(o->type)->codec; }

rdb_type rdb_type_of(const object *o) { return o->type == TYPE_STRING ? RDB_STRING : codec_of(o)->type_of(o); }

void rdb_write_value(rdb_out *out, const object *o) {
    if (o->type == TYPE_STRING) {
        rdb_write_string(out, object_string(o));
    } else {
        codec_of(o)->write(out, o);
    }
}

void rewrite_value(rdb_out *out, const object *o) {
    if (o->type == TYPE_STRING) {
        resp_add_command(&out->pending, WORDS(SLICE("SET"), object_key(o), object_string(o)));
    } else {
        codec_of(o)->rewrite(out, o);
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

static object *read_as(rdb_in *in, rdb_type form, value_type type, slice key) {
    in->key = key;
    void *value = object_ops(type)->codec->read(in, form);
    if (value && in->failed) object_ops(type)->release(value);
    return value && !in->failed ? object_new(key, type, value) : NULL;
}

object *rdb_read_value(rdb_in *in, unsigned form, slice key) {
    if (key.len > UINT32_MAX) rdb_in_fail(in, "the key is too long");
    if (in->failed) return NULL;
    if (form == RDB_STRING) {
        slice value = rdb_read_string(in);
        return in->failed ? NULL : object_new_string(key, value, STRING_AUTO);
    }
    for (value_type type = 0; type < TYPE_LIMIT && form < 64; type++) {
        const value_ops *ops = object_ops(type);
        if (ops && ops->codec->rdb_types & RDB_TYPE_BIT(form)) return read_as(in, (rdb_type)form, type, key);
    }
    if (form == RDB_ARRAY) {
        rdb_in_fail(in, "it is an array of Redis 8.8, a type that is not supported");
    } else {
        rdb_in_fail(in, "unknown value type %u", form);
    }
    return NULL;
}
