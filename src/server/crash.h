/* What is logged from signal handlers: the crash report, and the watchdog's stack trace. */
#pragma once

#include "base/compiler.h"

/* Reports fatal signals and panics from now on. */
void crash_setup(void);

/* A log line that takes no lock and allocates nothing. */
void crash_log(const char *format, ...) PRINTF_LIKE(1, 2);

/* Call it each tick. If the next call is more than watchdog-period late, the stack is logged. */
void watchdog_reset(void);
void watchdog_stop(void);
