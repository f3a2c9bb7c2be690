/* Whether this server is a master or a replica. repl/ decides that; repl/repl.h has the ways to change it. */
#pragma once

#include "base/compiler.h"

typedef enum { ROLE_MASTER, ROLE_REPLICA } server_role;

/* Only role_set changes it. */
extern server_role role_now;

static inline bool role_is_replica(void) { return role_now == ROLE_REPLICA; }
/* For repl/. It also tells admission, expiry and the log. */
void role_set(server_role role);
