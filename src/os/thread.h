/* Threads that last as long as the process. */
#pragma once

#include "base/compiler.h"

/* The thread has a small stack, and blocks every signal, so that handlers run on the main thread. `name` is for ps, and
 * may be NULL. False, with errno set, if the system has no room for it. */
bool thread_start(const char *name, void *(*run)(void *context), void *context);
