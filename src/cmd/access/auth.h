#pragma once

#include "exec/call.h"

/* Makes the client that user, or replies -WRONGPASS and leaves it as it was. */
bool auth_log_in(call *c, slice name, slice password);
