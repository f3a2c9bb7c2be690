/* A check of everything that the engine's headers say about a stream's structure, for tests and fuzzers. */
#pragma once

#include "stream/stream.h"

/* Panics at the first thing that is wrong with the stream or its groups. It reads all of them, and changes nothing. */
void stream_check(const stream *s);
