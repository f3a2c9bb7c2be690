/* Only one server at a time, and only the log, may write `appendfilename`. */
#pragma once

#include "base/compiler.h"

/* Whether the snapshot and the log would be one file. */
bool aof_name_is_snapshots(void);

/* Returns NULL or the cause. Taking it twice, or releasing it twice, does nothing. */
const char *aof_lock_take(void);
/* The same, with a moment's patience for a server that is just exiting. */
const char *aof_lock_take_at_start(void);
void aof_lock_release(void);
/* Whether it is held, and `dir` has changed since it was taken. */
bool aof_lock_is_elsewhere(void);
