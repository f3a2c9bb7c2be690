/* A script's errors, in 5.0's words or in those of later versions.
 *
 * In 5.0 a failed command raises its text, and the client gets "ERR Error running script ...". From 7.0 on it raises
 * {err = text}, and the client gets the command's own error code first. */
#pragma once

#include "config/compat.h"
#include "resp/reply.h"
#include "script/routine.h"

/* The run was asked for by a command that 5.0 lacks. */
extern bool errors_of_later_command;

/* For the selected state. */
static inline bool errors_are_later(void) {
    return vm.dialect == DIALECT_STRICT || errors_of_later_command || compat_at_least(COMPAT_7_0);
}
static inline const char *errors_choose(const char *of_5_0, const char *later) {
    return errors_are_later() ? later : of_5_0;
}

/* Pushes the `err` of the table at `at`, a positive index, if that is text. */
bool errors_push_text(lua_State *lua, int at);

/* The message handler of a run of `running`. It leaves the error reply, less what errors_reply adds. */
int errors_handle(lua_State *lua, const routine *running);
/* Answers for a run that ended with `status`, whose error is on top of the stack. */
void errors_reply(reply *out, const routine *failed, int status);
