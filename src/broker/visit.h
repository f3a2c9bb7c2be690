/* The work on a stream that no command asks for: lapsed tokens, and the rules that go by time. */
#pragma once

#include "db/due.h"

extern const due_handler stream_due_handler;
