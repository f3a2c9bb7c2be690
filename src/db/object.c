#include "db/object.h"

#include "base/mem.h"
#include "base/num.h"
#include "base/panic.h"
#include "db/usage.h"

enum {
    EMBEDDED_MAX = 256,
    SPARE_MAX = 64, /* unused bytes that an overwritten short string may keep */
    EMBSTR_MAX = 44 /* 5.0's limit for that encoding's name */
};

static const value_ops *types[TYPE_LIMIT];

void object_define_type(value_type type, const value_ops *ops) { types[type] = ops; }
const value_ops *object_ops(value_type type) { return types[type]; }

object *object_new(slice key, value_type type, void *value) {
    require(key.len <= UINT32_MAX);
    object *o = mem_alloc(sizeof *o + sizeof value + key.len);
    *o = (object){.type = type & 7, .key_len = (uint32_t)key.len};
    object_set_value(o, value);
    copy_bytes(o->tail + sizeof value, key.ptr, key.len);
    usage_start(o);
    return o;
}

static object *new_long_string(slice key, slice value, string_tag tag) {
    size_t size = mem_good_size(sizeof(long_string) + value.len);
    long_string *s = mem_alloc(size);
    *s = (long_string){value.len, size - sizeof *s};
    copy_bytes(s->bytes, value.ptr, value.len);
    object *o = object_new(key, TYPE_STRING, s);
    o->tag = tag & 3;
    return o;
}

object *object_new_string(slice key, slice value, string_tag tag) {
    if (value.len > EMBEDDED_MAX) return new_long_string(key, value, tag);
    require(key.len <= UINT32_MAX);
    size_t size = (sizeof(object) + key.len + value.len + 15) & ~(size_t)15;
    object *o = mem_alloc(size);
    *o = (object){.type = TYPE_STRING,
                  .tag = tag & 3,
                  .embedded = 1,
                  .key_len = (uint32_t)key.len,
                  .embedded_len = (uint16_t)value.len,
                  .embedded_cap = (uint16_t)(size - sizeof *o - key.len)};
    copy_bytes(copy_bytes(o->tail, key.ptr, key.len), value.ptr, value.len);
    usage_start(o);
    return o;
}

object *object_new_editable(slice key, slice value) { return new_long_string(key, value, STRING_RAW); }

object *object_copy(const object *o, slice key) {
    if (o->type == TYPE_STRING) return object_new_string(key, object_string(o), o->tag);
    return object_new(key, o->type, types[o->type]->copy(object_value(o)));
}

object *object_rename(object *o, slice key) {
    object *renamed = o->embedded ? object_copy(o, key) : object_new(key, o->type, object_value(o));
    renamed->tag = o->tag;
    renamed->usage = o->usage;
    mem_free(o);
    return renamed;
}

void object_free(object *o) {
    if (o->type != TYPE_STRING) {
        types[o->type]->release(object_value(o));
    } else if (!o->embedded) {
        mem_free(object_value(o));
    }
    mem_free(o);
}

bool object_try_overwrite(object *o, slice value, string_tag tag) {
    if (o->embedded) {
        if (value.len > o->embedded_cap || o->embedded_cap - value.len > SPARE_MAX) return false;
        copy_bytes(o->tail + o->key_len, value.ptr, value.len);
        o->embedded_len = (uint16_t)value.len;
    } else {
        if (o->type != TYPE_STRING) return false;
        long_string *s = object_value(o);
        if (value.len > s->cap || value.len < s->cap - s->cap / 4) return false;
        copy_bytes(s->bytes, value.ptr, value.len);
        s->len = value.len;
    }
    o->tag = tag & 3;
    return true;
}

char *object_resize_string(object *o, size_t len) {
    long_string *s = object_value(o);
    if (len > s->cap) {
        size_t size = mem_good_size(sizeof *s + max_size(len, s->cap + s->cap / 4));
        s = mem_try_realloc(s, size);
        if (!s) return NULL;
        s->cap = size - sizeof *s;
        object_set_value(o, s);
    }
    if (len > s->len) {
        memset(s->bytes + s->len, 0, len - s->len);
        s->len = len;
    }
    o->tag = STRING_RAW;
    return s->bytes;
}

const char *object_type_name(const object *o) {
    if (o->type == TYPE_STRING) return "string";
    return types[o->type]->name_of ? types[o->type]->name_of(object_value(o)) : types[o->type]->name;
}

void object_digest(const object *o, data_digest *d) {
    if (o->type == TYPE_STRING) {
        digest_chain(d, object_string(o));
    } else {
        types[o->type]->digest(object_value(o), d);
    }
}

const char *object_encoding(const object *o) {
    if (o->type != TYPE_STRING) return types[o->type]->encoding(object_value(o));
    slice text = object_string(o);
    int64_t number;
    if (o->tag == STRING_AUTO && num_parse_i64(text, &number)) return "int";
    return o->tag == STRING_RAW || text.len > EMBSTR_MAX ? "raw" : "embstr";
}

size_t object_memory(const object *o, size_t samples) {
    size_t own = mem_size_of(o);
    if (o->type != TYPE_STRING) return own + types[o->type]->memory(object_value(o), samples);
    return o->embedded ? own : own + mem_size_of(object_value(o));
}
