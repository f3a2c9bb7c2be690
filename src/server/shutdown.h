/* Stopping: SHUTDOWN, SIGTERM and SIGINT. */
#pragma once

#include "exec/feature.h"

/* Until shutdown_arm, these signals end the process at once, saving nothing. */
void shutdown_catch_signals(void);
/* Call it when the data is loaded. */
void shutdown_arm(void);

/* Acts on a signal that has arrived, and stops once the replicas have caught up or their time is over. Call it between
 * turns. Returns whether it has left work for the next turn. */
bool shutdown_if_due(void);

extern setting shutdown_settings[];
/* For INFO server. */
void shutdown_add_info(buf *out);

/* Does all but exit, without waiting for replicas. False if the data could not be made safe, and the server must go on.
 */
bool shutdown_prepare(shutdown_saving saving);
