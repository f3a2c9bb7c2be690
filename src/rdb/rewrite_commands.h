/* Data as the 5.0 commands that make it. */
#pragma once

#include "rdb/value.h"

/* The live keyspace: an append-only file without the RDB preamble. */
void rewrite_keyspace(rdb_out *out);
