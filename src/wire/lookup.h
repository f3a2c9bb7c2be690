/* Looking up host names without blocking the loop. */
#pragma once

#include "ds/chain.h"
#include "os/socket.h"

/* Embed one in its owner, all zero but for `done`, which may free it or start it again. */
typedef struct lookup {
    chain link;
    void (*done)(struct lookup *l, const host_addresses *found);
} lookup;

/* `done` is called once, from the loop and never from here. False, with errno set, if there is no thread for it. */
bool lookup_start(lookup *l, const char *host);
/* Does nothing to one that is not running. */
static inline void lookup_cancel(lookup *l) { chain_remove(&l->link); }
static inline bool lookup_is_running(const lookup *l) { return chain_is_linked(&l->link); }
