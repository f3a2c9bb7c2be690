/* The libraries that are written here. */
#pragma once

#include "script/vm.h"

/* Each adds its functions to the table on top of the stack. */
void lib_base_open(lua_State *lua);
void lib_coroutine_open(lua_State *lua);
void lib_math_open(lua_State *lua);
void lib_os_open(lua_State *lua);
void lib_string_open(lua_State *lua);
void lib_bit_open(lua_State *lua);
void lib_json_open(lua_State *lua);
void lib_msgpack_open(lua_State *lua);
void lib_struct_open(lua_State *lua);

/* Each undoes what a script has set. */
void lib_base_reset(void);
void lib_json_reset(void);

/* Gives math.random a seed that no script can foresee, for the rest of the run. */
void lib_math_reseed(void);
