/* What a script can reach: an allowlist of Lua's libraries, and ours.
 *
 * The globals and each library are held in a table that no script ever sees. A script gets a *view*: an empty table
 * that reads through to it. What a script stores in a view (5.0 allows `string.trim = ...`) lasts until
 * sandbox_restore, so no script can change what another one finds. In the strict dialect a view takes no writes. */
#pragma once

#include "script/vm.h"

/* What the sandbox does not know of. Each adds the members of a `redis` table to the table on top of the stack: the one
 * that a script sees, and the one that a library sees while it is being loaded. */
typedef struct {
    void (*open_redis)(lua_State *lua);
    void (*open_redis_for_loading)(lua_State *lua);
} sandbox_tables;
void sandbox_setup(sandbox_tables tables);

void sandbox_install(void);
/* Selects a dialect's state, which is made when it is first needed. */
static inline void sandbox_enter(vm_dialect dialect) {
    if (vm_select(dialect)) sandbox_install();
}

/* Call these protected. The first sets KEYS to the first `key_count` words and ARGV to the rest. The second pushes
 * those two lists instead, for a function. */
void sandbox_set_arguments(lua_State *lua, const slice *words, size_t count, size_t key_count);
void sandbox_push_arguments(lua_State *lua, const slice *words, size_t count, size_t key_count);

/* While a library is being loaded, the strict state has no global but its `redis`. */
void sandbox_set_loading(lua_State *lua, bool loading);

/* Replaces the table on top of the stack with a view of it that takes no writes. */
void sandbox_freeze(lua_State *lua);
/* An __index function that raises the error for a global that does not exist. */
int sandbox_refuse_missing(lua_State *lua);

/* Undoes whatever the run changed. Returns true if that may include a function's environment. It cannot fail. */
bool sandbox_restore(lua_State *lua);
