/* The work on a stream that no command asks for: lapsed tokens, the rules that go by time, and its queues' indexes. */
#pragma once

#include "db/due.h"

extern const due_handler stream_due_handler;
