/* Choosing and removing a key under maxmemory-policy. */
#pragma once

#include "base/compiler.h"

/* Returns false if the policy allows none. */
bool evict_one(void);
