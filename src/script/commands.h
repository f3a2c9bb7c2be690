#pragma once

#include "exec/call.h"

extern const command_spec script_commands[];   /* commands.c */
extern const command_spec function_commands[]; /* function_commands.c */

/* Replies with the error in `problem`, and frees that. */
static inline void script_reply_problem(call *c, buf *problem) {
    reply_error_slice(c->reply, buf_slice(problem));
    buf_free(problem);
}
