#include "cmd/collections/family.h"

static void setup(void) {
    object_define_type(TYPE_LIST, &list_value_ops);
    object_define_type(TYPE_HASH, &hash_value_ops);
    object_define_type(TYPE_SET, &set_value_ops);
    object_define_type(TYPE_ZSET, &zset_value_ops);
}

const feature collections_feature = {
    COMMAND_TABLES(list_commands, hash_commands, set_commands, set_algebra_commands, zset_commands, zset_range_commands,
                   zset_algebra_commands),
    .setup = setup,
};
