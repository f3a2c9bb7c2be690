/* WAIT. */
#pragma once

#include "exec/call.h"

void wait_command(call *c);
/* Answers the clients whose writes enough replicas have now confirmed. */
void wait_review(void);
/* Asks the replicas where they are, once for all who began to wait in this turn. */
void wait_finish_turn(void);
