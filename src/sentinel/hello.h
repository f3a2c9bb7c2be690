/* Hellos, by which Sentinels find each other and spread the address with the highest epoch. */
#pragma once

#include "sentinel/model.h"

void instance_send_hello(instance *to);
/* A hello that gives another address and epoch than the shard has yet. */
void instance_send_hello_of(instance *to, const endpoint *master, int64_t config_epoch);
/* To every instance, now. */
void shard_send_hellos(shard *sh);

/* It may replace any instance. */
void sentinel_hear_hello(sentinel *s, slice text);
