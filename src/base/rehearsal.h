/* A rehearsal is a start that leaves no trace: that of --preflight. It runs the code of a real one, so each place where
 * a start changes a file, takes a lock or opens a port looks here, and only checks that it could. */
#pragma once

#include "base/compiler.h"

extern bool rehearsing;

/* In place of opening `path` for writing, and creating it if need be. Gives 0 or the errno. */
int rehearse_write(const char *path);
/* In place of making, renaming or removing the name `path`. */
int rehearse_naming(const char *path);
