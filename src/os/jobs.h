/* File operations that may take long, done on background threads. The threads never allocate. */
#pragma once

#include "base/compiler.h"

/* Closes `fd` soon. It must not be the subject of a running sync. */
void jobs_close(int fd);

/* Starts file_sync. There is one at a time: collect the result before starting the next. */
void jobs_start_sync(int fd);
/* Whether that sync has ended, and if so its 0 or errno. With `wait`, it waits for the end. */
bool jobs_collect_sync(bool wait, int *error);

/* For a child process, which has no threads: from now on jobs are done at once. */
void jobs_run_inline(void);
