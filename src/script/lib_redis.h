/* The `redis` table, through which a script runs commands. */
#pragma once

#include "exec/call.h"
#include "script/vm.h"

void lib_redis_open(lua_State *lua);

/* Bracket a script that runs on behalf of `c`. */
void lib_redis_begin(const call *c);
void lib_redis_end(void);

/* Whether the running script has called a write command. */
bool lib_redis_has_written(void);
