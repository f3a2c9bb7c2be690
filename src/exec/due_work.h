/* Runs the visits of db/due, each with its own commit. */
#pragma once

#include "base/compiler.h"

/* Does a slice of what is due. Returns the Unix ms at which there is more, or INT64_MAX. */
int64_t due_work_run(void);
