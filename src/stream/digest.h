/* A stream's share of DEBUG DIGEST: its entries alone, as in 5.0. */
#pragma once

#include "base/digest.h"

/* It fits value_ops. */
void stream_digest(const void *s, data_digest *d);
