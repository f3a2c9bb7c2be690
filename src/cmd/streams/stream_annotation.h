/* The ECHO that carries a stream's notes (stream/notes.h) through the AOF and to replicas. */
#pragma once

#include "exec/call.h"

/* For the ECHO of a replay client. If its argument is notes, applies them, replies and returns true. */
bool stream_annotation_apply(call *c);
