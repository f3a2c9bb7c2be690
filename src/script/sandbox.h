/* What a script can reach: an allowlist of Lua's libraries, and ours.
 *
 * The globals and each library are held in a table that no script ever sees. A script gets a *view*: an empty table
 * that reads through to it. What a script stores in a view (5.0 allows `string.trim = ...`) lasts until
 * sandbox_restore, so no script can change what another one finds. */
#pragma once

#include "script/vm.h"

/* Fills the globals. `open_redis` adds the functions of the `redis` table to the table on top of the stack. Call it
 * protected. */
void sandbox_install(lua_State *lua, void (*open_redis)(lua_State *lua));

/* Sets KEYS to the first `key_count` words and ARGV to the rest. Call it protected. */
void sandbox_set_arguments(lua_State *lua, const slice *words, size_t count, size_t key_count);

/* Undoes whatever the run changed. Returns true if that may include a function's environment. It cannot fail. */
bool sandbox_restore(lua_State *lua);
