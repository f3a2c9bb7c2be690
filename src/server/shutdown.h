/* Stopping: SHUTDOWN, SIGTERM and SIGINT. */
#pragma once

#include "persist/persist.h"

/* Registers SHUTDOWN and takes over the signals. Until shutdown_arm they end the process at once, saving nothing. */
void shutdown_setup(void);
/* Call it when the data is loaded. */
void shutdown_arm(void);

/* Acts on a signal that has arrived. Call it between commands. */
void shutdown_if_signalled(void);

/* Does all but exit. False if the data could not be made safe, and the server must go on. */
bool shutdown_prepare(shutdown_saving saving);
