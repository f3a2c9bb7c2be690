/* Keyspace events, on the channels that notify-keyspace-events chooses. */
#pragma once

#include "db/journal.h"

void key_events_publish(const journal_change *change);
