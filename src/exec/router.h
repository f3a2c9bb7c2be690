/* Cluster mode, as the layers below it see it. */
#pragma once

#include "exec/admit.h"

typedef struct {
    /* The error that sends a request elsewhere, or NULL. It is valid until the next call. */
    const char *(*route)(client *c, const request *r, origin from);
    /* Whether the server may write, unasked, to a key in the slot of one that it holds. While the slot is on the move,
     * a key that is not here may be on the other node. */
    bool (*may_write)(database *db, slice key);
} router;

/* It closes GATE_ROUTED for good. */
void router_install(const router *r);
bool router_may_write(database *db, slice key);
