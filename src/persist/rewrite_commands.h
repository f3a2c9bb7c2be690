/* The live data as 5.0 commands: a rewrite without the RDB preamble. */
#pragma once

#include "rdb/output.h"

void rewrite_as_commands(rdb_out *out);
