/* Which streams eviction must spare, and the account of what it destroys in the others. */
#pragma once

#include "db/evict.h"

extern const eviction_guard stream_eviction_guard;
