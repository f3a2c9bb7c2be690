/* Rewriting the append-only file.
 *
 * A child writes the data as it was at the fork. What has happened since is simply the rest of the old file, so the
 * child copies that too until it has nearly caught up, and the parent copies the last of it. Nothing is kept in memory.
 * With `appendonly yes` and the log closed, a rewrite is what opens it. */
#pragma once

#include "base/buf.h"

/* No child may be running. These log the cause of a failure. */
bool aof_rewrite_start(void);
/* In the foreground: writes the data to the file `name` and leaves the log alone. */
bool aof_rewrite_to(const char *name);
/* Opens the log, or moves it, at the end of `appendfilename`, which holds all the data. Creates it if it is missing. */
bool aof_open_existing(void);

/* Asks for a rewrite as soon as no child is running. */
void aof_rewrite_schedule(void);
/* Stops a rewrite that is running or scheduled. */
void aof_rewrite_cancel(void);

/* Starts the rewrites that are scheduled, needed to recover, or due by growth. */
void aof_rewrite_tick(void);
/* The aof_* lines of INFO persistence. */
void aof_info(buf *out);
