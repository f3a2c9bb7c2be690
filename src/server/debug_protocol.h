/* DEBUG PROTOCOL: a sample of each type of reply, for testing clients and scripts. */
#pragma once

#include "exec/call.h"

void debug_protocol(call *c);
