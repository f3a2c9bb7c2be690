/* --preflight: a rehearsal of the start (base/rehearsal.h), and a report of what it found. */
#pragma once

#include "base/compiler.h"

/* If the command line has --preflight or --for-rollback, takes them out, frees them and begins the rehearsal. However
 * the process ends from then on, its last line is the verdict. */
void preflight_begin_if_asked(int *argc, char **argv);
/* Once every feature has started. */
_Noreturn void preflight_finish(void);
