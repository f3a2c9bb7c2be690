/* Choosing and removing a key under maxmemory-policy. */
#pragma once

#include "db/object.h"

/* Returns false if the policy allows none. */
bool evict_one(void);

/* For a type with values that must stay, or whose loss must be told. */
typedef struct {
    bool (*is_spared)(const object *o);
    void (*before_eviction)(const object *o);
} eviction_guard;
void evict_guard(value_type type, const eviction_guard *guard);
