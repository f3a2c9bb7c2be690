/* The subcommands of XINFO that say how groups are getting on. */
#pragma once

#include "exec/call.h"

void xinfo_health_command(call *c);
void xinfo_waiting_command(call *c);
void xinfo_queues_command(call *c);
