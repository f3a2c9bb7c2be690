/* The work on a stream that no command asks for: lapsed tokens, the rules that go by time, and its queues' indexes. */
#pragma once

#include "db/due.h"

extern const due_handler stream_due_handler;

/* Keys of this name that have an expiry hold a stream while it arrives from another server. No rule acts on them, and a
 * master deletes those that are no longer STREAM_ARRIVING. */
#define STREAM_LANDING_PREFIX "__freshet_arriving__:"
