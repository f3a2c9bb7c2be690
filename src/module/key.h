/* A module's handle on a key. It holds only the name, and finds the value anew each time, so it survives whatever else
 * happens to the key. */
#pragma once

#include "module/api.h"

typedef struct {
    bool by_member;
    struct range_bound {
        double score;
        module_string *member; /* with its ( or [, or - or + */
        bool excluded;
    } low, high;
} zset_range;

struct RedisModuleKey {
    owned head;
    context *ctx;
    database *db;
    module_string *name;
    bool may_write;

    bool has_current, may_step;
    zset_range range;
    size_t rank;
};

typedef RedisModuleKey module_key;

/* NULL for no handle and for an empty key. */
static inline object *key_object(const module_key *key) {
    return key ? db_find_raw(key->db, string_bytes(key->name)) : NULL;
}

/* False for another type. `*found` is NULL if the key is empty. */
static inline bool key_holds(const module_key *key, value_type type, object **found) {
    *found = key_object(key);
    return !*found || (*found)->type == type;
}

static inline bool key_may_edit(const module_key *key, value_type type, object **found) {
    return key && key->may_write && key_holds(key, type, found);
}

/* Ends a change to a collection, which has `count` elements now. `o` is NULL if the key was empty. */
void key_keep(module_key *key, object *o, value_type type, void *value, size_t count);
