/* The Lua debugger, which redis-cli --ldb talks to. A session lasts for one EVAL, and ends the connection. */
#pragma once

#include "exec/call.h"
#include "script/cache.h"

/* client.script_debugging */
typedef enum { DEBUGGING_OFF, DEBUGGING_FORKED, DEBUGGING_IN_PLACE } debugging_mode;

extern bool debugger_is_on;

/* Has `evaluate` answer `c` in a session, which a forked child may hold. It is to run the script by debugger_run. */
void debugger_hold_session(call *c, command_handler *evaluate);
void debugger_run(call *c, const cached_script *script, size_t key_count);
/* Notices the children that have ended. */
void debugger_reap(void);

/* In a session, for the `redis` table and the run. */
const char *debugger_watchdog(void);
/* Why the session may not run the command, or NULL. */
const char *debugger_refusal(const command *cmd);
void debugger_show_request(const slice *words, size_t count);
void debugger_show_reply(slice encoded);
void debugger_show_refusal(const char *problem);

/* redis.breakpoint and redis.debug, in a session or not. */
int debugger_break_at_next_line(lua_State *lua);
int debugger_show_values(lua_State *lua);
