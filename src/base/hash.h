/* The keyed hash behind every table: SipHash-1-3, so that clients cannot choose colliding keys. */
#pragma once

#include "base/slice.h"

/* Call before the first table is filled. */
void hash_set_key(const uint8_t key[16]);
uint64_t hash_bytes(slice bytes);
