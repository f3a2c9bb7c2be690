/* How a type's values leave the server and come back: the part of its row (value_ops.codec) that only rdb/ reads. */
#pragma once

#include "db/object.h"
#include "rdb/format.h"
#include "rdb/input.h"
#include "rdb/notes.h"
#include "rdb/output.h"

#define RDB_TYPE_BIT(type) (UINT64_C(1) << (type))

typedef struct value_codec {
    /* The types that `read` takes, as RDB_TYPE_BITs. */
    uint64_t rdb_types;
    /* Returns NULL for a collection with no elements. After a failure of `in` it may return a part of the value,
     * which the caller releases. */
    void *(*read)(rdb_in *in, rdb_type type);

    /* A type of RDB version 9, and the value in that form. */
    rdb_type (*type_of)(const object *o);
    void (*write)(rdb_out *out, const object *o);
    /* Appends the 5.0 commands that make the value under a key that does not exist, and their notes. */
    void (*rewrite)(rdb_out *out, const object *o);

    /* What those forms have no place for, or NULL. */
    const value_notes *notes;
} value_codec;

extern const value_codec list_codec, set_codec, zset_codec, hash_codec, stream_codec;
