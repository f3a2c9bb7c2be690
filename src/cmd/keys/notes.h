/* Notes (rdb/notes.h) that arrive from the AOF or a master. */
#pragma once

#include "exec/call.h"

/* For a replayed ECHO. Returns false, having done nothing, if its argument is not notes. */
bool notes_replay(call *c);
