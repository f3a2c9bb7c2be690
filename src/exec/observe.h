/* Showing a command to MONITOR and the slow log, without its secret words. */
#pragma once

#include "exec/call.h"

/* Whether monitors are to see it before it runs. */
bool observe_shows_at_start(const call *c);
void observe_call(const call *c);
/* Logs it if it took at least slowlog-log-slower-than. */
void observe_slow_call(const call *c, int64_t duration_us);
