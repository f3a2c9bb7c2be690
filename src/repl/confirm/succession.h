/* What a candidate may conclude from the answers of the other nodes. Like the ledger, it is only handed facts. */
#pragma once

#include "repl/confirm/ledger.h"

/* The latest answer from an address. The candidate's own comes first, with no address. */
typedef struct {
    const char *host;
    int port;
    const standing *said; /* NULL if there is no answer, or it is a stock server's */
    bool stock_is_behind; /* a stock replica that has lost its master, and has nothing that the candidate lacks */
} testimony;

typedef struct {
    size_t furthest;                   /* the testimony with the most data */
    ballot highest;                    /* that anyone has promised */
    size_t missing;                    /* members of its roster that have not answered, or have restarted since */
    bool enough;                       /* the furthest has every confirmed write */
    bool settled;                      /* and no later master can lack any of its data, so that readers need not wait */
    bool someone_serves, someone_bids; /* other than the candidate */
} conclusion;

/* With a `fence`, only those count that have promised it. Without, it tells whether fencing is worth trying. */
conclusion succession_conclude(const testimony *heard, size_t count, const ballot *fence);

/* A ballot above `highest`. It starts from the Unix ms, so that of two promotions by hand the later wins. */
static inline ballot succession_ballot(ballot highest, member_id by, int64_t now) {
    return (ballot){highest.number >= (uint64_t)now ? highest.number + 1 : (uint64_t)now, by};
}
