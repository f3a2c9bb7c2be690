/* Pauses. While any is on, the data stands still: no client writes, no key is removed as expired or evicted, and no
 * timed work runs. Commands that must wait are not refused, but stay unread. Replicas are always served. */
#pragma once

#include "ds/chain.h"
#include "exec/gates.h"
#include "os/timer.h"

typedef enum { PAUSE_WRITES, PAUSE_ALL } pause_scope;

/* Each cause has its own, all zero at first: CLIENT PAUSE, a shutdown, a failover. */
typedef struct {
    chain link;
    timer end;
    pause_scope scope;
    int64_t until;
} pause_hold;

/* Until a Unix ms, or NEVER. One that is on already only ever grows, in time and in scope. */
void pause_begin(pause_hold *hold, pause_scope scope, int64_t until);
void pause_end(pause_hold *hold);

static inline bool pause_is_on(void) { return gate_is_closed(GATE_PAUSED); }
static inline bool pause_holds_everything(void) { return gate_is_closed(GATE_PAUSED_ALL); }
