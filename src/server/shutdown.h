/* Stopping: SHUTDOWN, SIGTERM and SIGINT. */
#pragma once

#include "exec/feature.h"

/* Until shutdown_arm, these signals end the process at once, saving nothing. */
void shutdown_catch_signals(void);
/* Call it when the data is loaded. */
void shutdown_arm(void);

/* Acts on a signal that has arrived. Call it between commands. */
void shutdown_if_signalled(void);

/* Does all but exit. False if the data could not be made safe, and the server must go on. */
bool shutdown_prepare(shutdown_saving saving);
