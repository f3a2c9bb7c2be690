/* The server without its sockets, for tests that load data and then use it. */
#pragma once

#include "base/buf.h"

/* Sets the server up on the first call, and empties it on every call. */
void data_reset(void);

/* Runs a command, in the database that the last SELECT chose. The reply is valid until the next command. */
slice data_run(const slice *argv, size_t argc);

/* A file in memory with these bytes, under a path that holds until the next call. */
const char *data_as_file(slice bytes);

/* Reads and changes every key with commands of its type. Before and after that, it requires that a snapshot and a
 * rewrite as commands both load back to the same digest. */
void data_exercise(void);
