/* The addresses of host names, as they were last found. A name that is in use is looked up again in the background. */
#pragma once

#include "sentinel/machine.h"

/* `changed` is called from the loop when a name gets an address, or another one. Until this is called, lookups block.
 */
void sentinel_names_start(void (*changed)(void));
name_status sentinel_names_find(const char *name, char ip[SOCKET_IP_SIZE]);
/* Forgets the names that nobody asks for any more. */
void sentinel_names_sweep(void);
