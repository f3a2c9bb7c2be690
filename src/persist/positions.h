/* How far the append-only file has got. A position only grows, through rewrites and while the log is off, and counts
 * what a master sent too. To wait for the disk, note log_position_now after the commit, and compare at the end of each
 * turn: the end of a background sync wakes the loop. */
#pragma once

#include "base/compiler.h"

typedef uint64_t log_position;

/* Of all that has been committed. While the log is off, the other two stay below it. */
log_position log_position_now(void);
/* It would survive a power cut. */
log_position log_position_synced(void);
/* It is as safe as `appendfsync` demands for a confirmed write. */
log_position log_position_safe(void);
/* Has all that is committed synced in the background as soon as can be, whatever the policy. */
void log_position_hurry(void);
