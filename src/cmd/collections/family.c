#include "cmd/collections/family.h"

#include "db/field_expiry.h"
#include "rdb/codec.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/zset.h"

/* Defines `type`_value_ops from the functions of a type's header. */
#define DEFINE_VALUE_OPS(type, is_packed)                                                                              \
    static void release_##type(void *value) { type##_release(value); }                                                 \
    static void *copy_##type(const void *value) { return type##_copy(value); }                                         \
    static const char *encoding_of_##type(const void *value) { return type##_encoding(value); }                        \
    static size_t memory_of_##type(const void *value, size_t samples) { return type##_memory(value, samples); }        \
    static void digest_##type(const void *value, data_digest *d) { type##_digest(value, d); }                          \
    static void *relocate_##type(void *value, uint64_t *cursor) { return type##_relocate(value, cursor); }             \
    static const value_ops type##_value_ops = {                                                                        \
        #type,         release_##type, copy_##type,     encoding_of_##type,  memory_of_##type,                         \
        digest_##type, &type##_codec,  relocate_##type, .packs = (is_packed)}

DEFINE_VALUE_OPS(list, false);
DEFINE_VALUE_OPS(hash, true);
DEFINE_VALUE_OPS(set, true);
DEFINE_VALUE_OPS(zset, true);

static void setup(void) {
    object_define_type(TYPE_LIST, &list_value_ops);
    object_define_type(TYPE_HASH, &hash_value_ops);
    object_define_type(TYPE_SET, &set_value_ops);
    object_define_type(TYPE_ZSET, &zset_value_ops);
    field_expiry_setup();
}

const feature collections_feature = {
    COMMAND_TABLES(list_commands, hash_commands, hash_expiry_commands, set_commands, set_algebra_commands,
                   zset_commands, zset_range_commands, zset_algebra_commands),
    .setup = setup,
};
