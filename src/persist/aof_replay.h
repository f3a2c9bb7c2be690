/* Loading append-only files, through the same path that clients' commands take. */
#pragma once

#include "persist/aof_directory.h"

/* Both replace the live data. On failure they put it back, and the last line of the log gives the cause. */

/* Replays one file, and cuts off an incomplete end if `aof-load-truncated` allows. Sets `*newer` if it holds anything
 * that Redis 5.0 could not load. */
bool aof_replay_file(const char *path, bool *newer);
/* Replays the parts of a directory, and changes none of them. */
bool aof_replay_parts(const aof_parts *parts);
