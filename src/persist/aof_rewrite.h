/* Rewriting the append-only file.
 *
 * A child writes the data as it was at the fork. What has happened since is simply the rest of the old file, so a job
 * copies that until it has nearly caught up, and the log then moves over. Nothing is kept in memory, and the main
 * thread waits for no disk. With `appendonly yes` and the log closed, a rewrite is what opens it. */
#pragma once

#include "base/buf.h"

/* No child may be running, and no rewrite. Amid a transaction's writes it begins at the end of the turn, since it would
 * split them. These log the cause of a failure. */
bool aof_rewrite_start(void);
/* In the foreground: writes the data to the file `name` and leaves the log alone. */
bool aof_rewrite_to(const char *name);
/* Opens the log, or moves it, at the end of `appendfilename`, which holds all the data. Creates it if it is missing. */
bool aof_open_existing(void);

bool aof_rewrite_in_progress(void);
/* How many have failed since the start. */
uint64_t aof_rewrite_failures(void);

/* Asks for a rewrite as soon as no child is running. */
void aof_rewrite_schedule(void);
/* The same, and again until one has succeeded: the file's preamble is one that 5.0 cannot read, or is not wanted. */
void aof_rewrite_demand_conversion(void);
bool aof_needs_conversion(void);
/* Stops a rewrite that is running or scheduled. */
void aof_rewrite_cancel(void);
/* Call it before a snapshot begins. A rewrite that no log follows must not end after it with older data. */
void aof_rewrite_yield_to_snapshot(void);

/* Starts the rewrites that are scheduled, needed to recover, or due by growth. */
void aof_rewrite_tick(void);
void aof_rewrite_end_turn(void);
/* The aof_* lines of INFO persistence. */
void aof_info(buf *out);
