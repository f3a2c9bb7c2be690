/* What the server needs from the machine, and what it reads about it. */
#pragma once

#include "base/compiler.h"

/* Raises the limit on open files to suit maxclients, or else lowers maxclients; and does the first for CONFIG SET.
 * Exits if there are too few files to serve anyone. */
void host_prepare(void);
/* Returns the Unix ms at which it has more to do, or NEVER. */
int64_t host_end_turn(void);
void host_warn_of_kernel_settings(void);

size_t host_resident_bytes(void);
