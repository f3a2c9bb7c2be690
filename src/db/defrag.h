/* One pass of defragmentation over the live keyspace, a step at a time. Objects and values move, so no command may be
 * running. The data may change between steps; a key may then be missed. */
#pragma once

#include "base/compiler.h"

typedef struct {
    uint64_t moved, left; /* keys of which something was moved, or nothing */
} defrag_key_counts;

extern defrag_key_counts defrag_keys;

/* Does a few dozen keys, or about active-defrag-max-scan-fields elements of a big one. Returns false at the end of the
 * pass; the next call starts another. */
bool defrag_step(void);
void defrag_abandon_pass(void);
