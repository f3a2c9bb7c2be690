/* The main loop and its timer. */
#pragma once

#include <stdbool.h>

/* One turn that neither waits nor runs timers, for exec_yield. */
void main_loop_serve_once(void);
_Noreturn void main_loop_run(void);

/* DEBUG PAUSE-CRON. */
extern bool main_loop_skips_ticks;
