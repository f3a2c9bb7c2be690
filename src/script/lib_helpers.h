/* The members of `redis` that have nothing to do with commands: the log, the version, and makers of replies. */
#pragma once

#include "script/vm.h"

/* Each adds them to the table on top of the stack. A library that is being loaded gets only the log and the version. */
void lib_helpers_open(lua_State *lua);
void lib_helpers_open_for_loading(lua_State *lua);
