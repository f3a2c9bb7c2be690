#include "db/object.h"

#include "base/mem.h"
#include "base/num.h"
#include "base/panic.h"
#include "db/usage.h"
#include "ds/pack.h"

enum {
    EMBEDDED_MAX = 256,
    SPARE_MAX = 64, /* unused bytes that an embedded value may keep */
    EMBSTR_MAX = 44 /* 5.0's limit for that encoding's name */
};

static const value_ops *types[TYPE_LIMIT];

size_t object_foreign_count;

void object_define_type(value_type type, const value_ops *ops) { types[type] = ops; }
const value_ops *object_ops(value_type type) { return types[type]; }

/* Its value is left to be written. */
ALWAYS_INLINE object *allocate(slice key, value_type type, bool embedded, size_t size) {
    require(key.len <= UINT32_MAX);
    object *o = mem_alloc(size);
    *o = (object){.type = type & 7, .embedded = embedded, .key_len = (uint32_t)key.len};
    copy_bytes(o->tail, key.ptr, key.len);
    usage_start(o);
    return o;
}

static bool can_embed(size_t key_len, value_type type, const void *value) {
    return types[type] && types[type]->packs && ((const pack *)value)->tag != PACK_TAG_OTHER &&
           key_len <= EMBEDDED_MAX && pack_size(value) <= PACK_MOST_LODGED;
}

object *object_new(slice key, value_type type, void *value) {
    size_t before_value = sizeof(object) + key.len;
    if (!can_embed(key.len, type, value)) {
        object *o = allocate(key, type, false, before_value + sizeof value);
        object_set_value(o, value);
        return o;
    }
    /* Should the value move out, a pointer takes its place. */
    size_t size = pack_capacity_for(before_value + max_size(sizeof(pack) + pack_size(value), sizeof value));
    object *o = allocate(key, type, true, size);
    pack_lodge(value, object_after_key(o), size - before_value);
    return o;
}

/* The largest spare room that object_new leaves is just under a step between size classes. */
bool object_fits_badly(const object *o) {
    if (o->embedded) return pack_slack(object_value(o)) >= (o->key_len > SPARE_MAX ? 2 * SPARE_MAX : SPARE_MAX);
    return o->oversized || can_embed(o->key_len, o->type, object_value(o));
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
    size_t before_bytes = sizeof(object) + key.len + sizeof(short_string);
    size_t size = (before_bytes + value.len + 15) & ~(size_t)15;
    object *o = allocate(key, TYPE_STRING, true, size);
    o->tag = tag & 3;
    short_string *s = object_after_key(o);
    *s = (short_string){(uint16_t)value.len, (uint16_t)(size - before_bytes)};
    copy_bytes(s->bytes, value.ptr, value.len);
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
    if (!o->embedded) (o->type == TYPE_STRING ? mem_free : types[o->type]->release)(object_value(o));
    mem_free(o);
}

size_t object_string_capacity(const object *o) {
    return o->embedded ? ((const short_string *)object_after_key(o))->cap : ((const long_string *)object_value(o))->cap;
}

bool object_try_overwrite(object *o, slice value, string_tag tag) {
    if (o->type != TYPE_STRING) return false;
    if (o->embedded) {
        short_string *s = object_after_key(o);
        if (value.len > s->cap || s->cap - value.len > SPARE_MAX) return false;
        copy_bytes(s->bytes, value.ptr, value.len);
        s->len = (uint16_t)value.len;
    } else {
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

char *object_terminate_string(object *o) {
    long_string *s = object_value(o);
    if (s->len == s->cap) {
        size_t size = mem_good_size(sizeof *s + s->len + 1);
        s = mem_realloc(s, size);
        s->cap = size - sizeof *s;
        object_set_value(o, s);
    }
    s->bytes[s->len] = '\0';
    return s->bytes;
}

void object_relocate_value(object *o, uint64_t *cursor) {
    void *old = object_value(o), *value = old;
    if (!o->embedded && o->type != TYPE_STRING && types[o->type]->relocate) {
        value = types[o->type]->relocate(old, cursor);
    } else {
        if (!o->embedded && o->type == TYPE_STRING) value = mem_relocate(old);
        *cursor = 0;
    }
    if (value != old) object_set_value(o, value);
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
