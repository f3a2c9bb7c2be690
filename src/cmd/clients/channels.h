/* What ECHO needs of the pub/sub commands. */
#pragma once

#include "exec/call.h"

/* For a replayed ECHO. Returns false, having done nothing, unless it carries a message for a shard channel. */
bool channels_replay_note(call *c);
