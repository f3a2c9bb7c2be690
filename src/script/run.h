/* Running a script for a client, under the time limit. */
#pragma once

#include "exec/call.h"
#include "script/cache.h"

/* Makes the Lua state, in place of any that there was, with an empty cache. */
void run_reset(void);

/* The memory that a script from `c` may use; 0 means any. What a master or the log has decided is never refused. */
static inline size_t run_budget(const call *c) { return call_is_replay(c) ? 0 : (size_t)settings.lua_memory_limit; }

/* `c` is an EVAL or EVALSHA whose `key_count` has been checked. Writes its reply. */
void run_script(call *c, const cached_script *script, size_t key_count);

/* Has the running script stopped. Returns NULL, or the error that says why not. */
const char *run_kill(void);
