/* Data as the 5.0 commands that make it. */
#pragma once

#include "db/object.h"
#include "rdb/output.h"

/* One value, for a key that does not exist yet. It says nothing of the expiry. */
void rewrite_value(rdb_out *out, const object *o);
/* The live keyspace: an append-only file without the RDB preamble. */
void rewrite_keyspace(rdb_out *out);
