/* WAIT and WAITAOF. */
#pragma once

#include "exec/call.h"

void wait_command(call *c);
void waitaof_command(call *c);
/* Answers the clients whose writes have now come as far as they asked. */
void wait_review(void);
/* Asks the replicas where they are, once for all who began to wait in this turn, and looks at the AOF. Returns whether
 * it needs another turn at once. */
bool wait_finish_turn(void);
