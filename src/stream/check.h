/* A check of everything that the engine's headers say about a stream's structure, for tests and fuzzers. */
#pragma once

#include "stream/queue.h"

/* Panics at the first thing that is wrong with the stream or its groups. It reads all of them, and changes nothing. */
void stream_check(const stream *s);

/* The part of that for one queue. */
void queue_check(const group_queue *q);
