/* How shards and instances are shown. */
#pragma once

#include "resp/reply.h"
#include "sentinel/model.h"

/* The record of SENTINEL MASTER, REPLICAS and SENTINELS. */
void instance_reply_record(const instance *i, reply *r);
/* The line of INFO. */
void shard_add_info(const shard *sh, size_t index, buf *out);
