/* What OBJECT shares with DEBUG OBJECT. */
#pragma once

#include "db/object.h"

/* Nothing is shared here, but clients know 5.0's answer for the small integers that it shares. */
int64_t keys_reported_refcount(const object *o);
