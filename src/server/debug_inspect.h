/* The subcommands of DEBUG that look at the data and change nothing. */
#pragma once

#include "exec/call.h"

void debug_digest(call *c);
void debug_digest_value(call *c);
void debug_object(call *c);
void debug_sdslen(call *c);
void debug_ziplist(call *c);
void debug_packed(call *c);
void debug_htstats(call *c);
void debug_htstats_key(call *c);
void debug_structsize(call *c);
void debug_stream_state(call *c);
