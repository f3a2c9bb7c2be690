/* A key and its value. The key, and a short string or a small hash, set or sorted set, share the object's one
 * allocation. */
#pragma once

#include "base/digest.h"
#include "ds/heap.h"

/* The numbers are those of DEBUG DIGEST. */
typedef enum {
    TYPE_STRING,
    TYPE_LIST,
    TYPE_SET,
    TYPE_ZSET,
    TYPE_HASH,
    TYPE_MODULE,
    TYPE_STREAM,
    TYPE_LIMIT
} value_type;

/* What OBJECT ENCODING says of a string, which in 5.0 depends on how it was made. */
typedef enum {
    STRING_AUTO, /* int, embstr or raw, by its content */
    STRING_TEXT, /* never int */
    STRING_RAW   /* edited in place */
} string_tag;

typedef struct object {
    uint32_t type : 3;
    uint32_t tag : 2;          /* a string_tag; for a hash, see field_expiry.h */
    uint32_t embedded : 1;     /* the key is followed by the value itself, not by a pointer */
    uint32_t local_expiry : 1; /* the expiry was set on this replica, which must act on it itself */
    uint32_t oversized : 1;    /* its value has moved out, and has left its room behind */
    uint32_t usage : 24;       /* see usage.h */
    uint32_t key_len;
    heap_node expiry;
    char tail[];
} object;

/* An embedded string. */
typedef struct __attribute__((packed)) {
    uint16_t len, cap;
    char bytes[];
} short_string;

/* The value of a string that is not embedded. */
typedef struct {
    size_t len, cap;
    char bytes[];
} long_string;

/* One row per collection type, given to object_define_type at start-up. */
typedef struct {
    const char *name; /* as TYPE says it */
    /* Must return at once: a big value is handed to reclaim. */
    void (*release)(void *value);
    void *(*copy)(const void *value); /* NULL if it cannot be copied */
    const char *(*encoding)(const void *value);
    /* Bytes in use. It may be estimated from `samples` elements; 0 means all. */
    size_t (*memory)(const void *value, size_t samples);
    void (*digest)(const void *value, data_digest *d);
    const struct value_codec *codec; /* rdb/codec.h */
    /* Optional: a few microseconds of defragmentation. Returns the value's address. The cursor is 0 at the start and at
     * the end; the value may have been changed or replaced since it was given out. */
    void *(*relocate)(void *value, uint64_t *cursor);
    /* Optional: starts loading the parts that most commands reach from the value's first bytes. */
    void (*prefetch)(const void *value);
    /* Whether every value starts with the header of a ds/pack, so that a small one can be embedded. */
    bool packs;
    /* Optional: asked in place of `name`, where each value has a type of its own. */
    const char *(*name_of)(const void *value);
} value_ops;

/* How many values of modules' types exist. Modules keep state beside them, and count on a value being freed when its
 * key goes, and before its successor is loaded. */
extern size_t object_foreign_count;

void object_define_type(value_type type, const value_ops *ops);
/* NULL for strings, which need no row, and for a type that was not defined. */
const value_ops *object_ops(value_type type);

/* A new object belongs to the caller until it is given to a database. It takes `value`, which may move. */
object *object_new(slice key, value_type type, void *value);
object *object_new_string(slice key, slice value, string_tag tag);
object *object_copy(const object *o, slice key);
/* The same value under another key. `o` must be in no database, and is used up. */
object *object_rename(object *o, slice key);
void object_free(object *o);

static inline slice object_key(const object *o) { return (slice){o->tail, o->key_len}; }
static inline void *object_after_key(const object *o) { return (char *)o->tail + o->key_len; }

/* A collection's value. Store it again after a change, which may have moved it. */
static inline void *object_value(const object *o) {
    void *value = object_after_key(o);
    if (!o->embedded) memcpy((void *)&value, object_after_key(o), sizeof value);
    return value;
}

/* This never moves the object, and so may leave it wasteful. In a database, prefer db_set_value. */
static inline void object_set_value(object *o, void *value) {
    if (o->embedded) {
        if (value == object_after_key(o)) return;
        o->embedded = 0;
        o->oversized = 1;
    }
    memcpy(object_after_key(o), (void *)&value, sizeof value);
}

/* Whether a new object would hold the collection much better. */
bool object_fits_badly(const object *o);

static inline slice object_string(const object *o) {
    const short_string *embedded = object_after_key(o);
    if (o->embedded) return (slice){embedded->bytes, embedded->len};
    const long_string *s = object_value(o);
    return (slice){s->bytes, s->len};
}

/* How many bytes a string can hold where it is. */
size_t object_string_capacity(const object *o);
/* Replaces a string's bytes if they fit where they are. `value` must not overlap them. */
bool object_try_overwrite(object *o, slice value, string_tag tag);
/* A string with room of its own, ready for object_resize_string. */
object *object_new_editable(slice key, slice value);
/* For a string that is not embedded: grows it with zeros to at least `len` bytes. NULL if there is no memory. */
char *object_resize_string(object *o, size_t len);
/* For such a string too: its bytes, with a zero after them. */
char *object_terminate_string(object *o);

/* A step of value_ops.relocate, for a value of any type. The object itself stays. */
void object_relocate_value(object *o, uint64_t *cursor);

const char *object_type_name(const object *o);
const char *object_encoding(const object *o);
void object_digest(const object *o, data_digest *d);
size_t object_memory(const object *o, size_t samples);
