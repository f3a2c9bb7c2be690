/* Lua scripting, as the rest of the server sees it. */
#pragma once

#include "exec/feature.h"

extern const feature script_feature;

/* The script cache, which snapshots carry. `script_cache_add` returns false if the source does not compile. */
bool script_cache_add(slice source);
void script_cache_each(void (*visit)(void *context, slice source), void *context);
size_t script_cache_count(void);
size_t script_cache_bytes(void);

/* Bytes in the Lua heap. */
size_t script_memory(void);
