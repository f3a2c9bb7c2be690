/* FAILOVER: a master hands its role to a replica, and loses no write. */
#pragma once

#include "exec/call.h"

void failover_command(call *c);
/* Takes the next step. Call it before link_finish_turn. */
void failover_finish_turn(void);

bool failover_is_on(void);
/* For master_failover_state in INFO. */
const char *failover_state_name(void);
