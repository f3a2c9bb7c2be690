/* Lua scripting, as the rest of the server sees it. */
#pragma once

#include "exec/feature.h"

extern const feature script_feature;

/* The script cache, which snapshots carry. `script_cache_add` returns false if the source does not compile. */
bool script_cache_add(slice source);
void script_cache_each(void (*visit)(void *context, slice source), void *context);
size_t script_cache_count(void);
size_t script_cache_bytes(void);

/* Bytes in the heap of plain scripts, and those that function libraries take outside Lua. */
size_t script_memory(void);
size_t script_library_bytes(void);

/* One cannot be started while another runs. */
bool script_is_running(void);
/* The heaps of all of Lua's states. */
size_t script_vm_bytes(void);
