/* What the files of sorted set commands share. */
#pragma once

#include "cmd/collections/collection.h"
#include "types/zset.h"

/* Stores `result` under `key`, as collection_store does, for a command that 5.0 lacks: the effects spell it out. */
void zset_store_spelled_out(call *c, slice key, zset_value *result, const char *event);
