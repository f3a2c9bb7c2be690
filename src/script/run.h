/* Running a script or a function for a client, under the time limit. */
#pragma once

#include "exec/call.h"
#include "script/routine.h"

/* The memory that a script from `c` may use; 0 means any. What a master or the log has decided is never refused. */
static inline size_t run_budget(const call *c) { return call_is_replay(c) ? 0 : (size_t)settings.lua_memory_limit; }

/* These two reply with the error when they return false. The first asks whether `c` may enter Lua at all. */
bool run_is_allowed(call *c);
bool run_check_key_count(call *c, int64_t count);

/* For command_spec.declared_flags. */
unsigned run_flags_as_declared(unsigned script_flags, unsigned command_flags);

/* `c` is an EVAL, an FCALL or one of their kin, whose `key_count` has been checked. Writes its reply. */
void run_routine(call *c, const routine *what, size_t key_count);

typedef struct {
    const call *caller; /* NULL between runs */
    const routine *routine;
    int64_t elapsed_ms;
} run_status;
run_status run_look(void);

/* SCRIPT KILL, and with `of_library` FUNCTION KILL. */
void run_kill(call *c, bool of_library);
