/* A stream's whole state in one canonical form, for telling whether two servers agree. */
#pragma once

#include "stream/stream.h"

/* Gives `line` one line of text at a time, with no newline and with users' bytes escaped: counters, entries, groups,
 * consumers, pending entries, the order of release, queues, and the tokens that are alive at `now`. It leaves out how
 * the state is laid out, and when consumers were seen and active, which a read that changes nothing else also moves. */
void stream_describe(const stream *s, int64_t now, void (*line)(void *context, slice text), void *context);
