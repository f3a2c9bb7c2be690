/* maxmemory-clients: when connections together hold too much, the largest are closed. */
#pragma once

#include "client/client.h"

extern uint64_t client_budget_evictions;

/* The bytes that a connection holds on to. Spare room in its buffers, which net/ gives back by itself, is left out. */
size_t client_memory(const client *c);

void client_budget_review_slowly(client *c);
/* Call when a connection may have grown. It may close any connection, this one included. */
static inline void client_budget_review(client *c) {
    if (unlikely(settings.maxmemory_clients)) client_budget_review_slowly(c);
}
