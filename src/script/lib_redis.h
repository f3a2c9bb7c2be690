/* The `redis` table, through which a script runs commands. */
#pragma once

#include "exec/call.h"
#include "script/convert.h"
#include "script/routine.h"

void lib_redis_open(lua_State *lua);

/* Bracket a run on behalf of `c`. `first_key` is NULL if it has named none. */
void lib_redis_begin(const call *c, const routine *what, const slice *first_key);
void lib_redis_end(void);

/* Whether the running script has called a write command. */
bool lib_redis_has_written(void);
/* How its result is to be read. */
convert_types lib_redis_types(void);

int lib_redis_pcall(lua_State *lua);
/* Returns {err = ...} for a mistake in a call of one of our functions, worded as the dialect has it. */
int lib_redis_return_mistake(lua_State *lua, const char *problem);
