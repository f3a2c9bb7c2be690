/* The stream policies' work that no command asks for, and their figures. */
#pragma once

#include "base/buf.h"

/* Does a slice of what is due, with its commits. Returns the Unix ms at which there is more, or INT64_MAX. */
int64_t stream_upkeep_run(void);

/* The lines of INFO streams, each ending in CRLF. */
void stream_upkeep_info(buf *out);
