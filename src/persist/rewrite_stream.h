/* A stream and its groups as 5.0 commands, for a rewrite without the RDB preamble. */
#pragma once

#include "rdb/output.h"
#include "stream/stream.h"

void rewrite_stream(rdb_out *out, slice key, const stream *s);
