#pragma once

#include "exec/call.h"

/* Replayed notes have changed the stream under `key`, and with that what may be due for it. */
void stream_annotation_applied(call *c, slice key);
