/* Tells from how far the AOF has got how much of the master's stream is in it. */
#pragma once

#include "base/buf.h"
#include "persist/positions.h"

/* All zero has reached nothing. */
typedef struct {
    bool has_reached;
    uint64_t reached; /* an offset */
    buf pairs;        /* of a position in the log and the offset at that time, oldest first */
} durable_offset;

/* The stream stands at `offset`, and the log has done up to `done`. */
void durable_update(durable_offset *d, uint64_t offset, log_position done);
/* Whether an update would reach an offset that an earlier one had to leave waiting. */
bool durable_has_news(const durable_offset *d, log_position done);
void durable_reset(durable_offset *d);
