/* MONITOR. */
#pragma once

#include "exec/call.h"

extern chain monitors;

void monitor_add(client *c);
/* Shows the command to every monitor. */
void monitor_feed(const call *c);
