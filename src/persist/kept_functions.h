/* The function libraries in a later server's files. They cannot be called, but their source is kept, as notes, in every
 * file that this server writes. */
#pragma once

#include "base/slice.h"

void kept_functions_setup(void);

/* Applies a logged FUNCTION command to the live keyspace. Returns NULL or the cause of failure. */
const char *kept_functions_replay(const slice *argv, size_t argc);
