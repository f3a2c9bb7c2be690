/* The tagged ECHO that carries stream state which 5.0 lacks. */
#pragma once

#include "exec/call.h"

/* For an ECHO that is being replayed. Returns false if it is an ordinary one; otherwise it has replied. */
bool stream_annotation_apply(call *c);
