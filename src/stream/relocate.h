/* Defragmentation of a stream. Only blocks move: groups and consumers are pointed at from everywhere. */
#pragma once

#include "base/compiler.h"

/* It fits value_ops. */
void *stream_relocate(void *value, uint64_t *cursor);
