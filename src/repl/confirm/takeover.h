/* Becoming the master without losing a confirmed write. The candidate asks the other members how they stand, fences
 * them once enough are in reach, takes what it lacks from the one that is furthest on, and begins its term.
 *
 * A stalled master does the same for itself, and so does one whose replicas were fenced for a failover that came to
 * nothing. They take no data, and give way to any other candidate. */
#pragma once

#include "base/buf.h"

/* Whether this replica has a ledger, so that it should be promoted through takeover_begin. */
bool takeover_is_possible(void);
/* For a replica. Asking again only moves the deadline. `promoted`, which may be NULL, is called once it is the master.
 */
void takeover_begin(int64_t within_ms, void (*promoted)(void));
/* Ends any attempt. Fences stay until some master begins a later term. */
void takeover_cancel(void);
/* For a master. Does nothing during an attempt. */
void takeover_resume_as_master(void);

bool takeover_is_running(void);
/* Whether the latest answers show another node that serves as the master. */
bool takeover_sees_other_master(void);
/* At the end of a turn. Returns whether it has begun something that needs another. */
bool takeover_advance(void);
/* "none", or what it is waiting for. */
void takeover_describe(buf *out);
