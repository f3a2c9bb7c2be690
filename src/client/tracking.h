/* Client tracking: a client that caches replies is told when their keys change. Keys are known by name alone, whatever
 * their database. Either the keys that it reads are remembered, each until its next change, or it hears of all keys
 * with certain prefixes, in one message for each prefix and turn of the loop. */
#pragma once

#include "client/client.h"

enum {
    TRACK_PREFIXES = 1 << 0,     /* BCAST */
    TRACK_OPT_IN = 1 << 1,       /* only the reads that follow CLIENT CACHING */
    TRACK_OPT_OUT = 1 << 2,      /* all but those */
    TRACK_NO_LOOP = 1 << 3,      /* not the client's own changes */
    TRACK_EXCEPTION = 1 << 4,    /* CLIENT CACHING holds for the next command or transaction */
    TRACK_LOST_LISTENER = 1 << 5 /* the connection that it redirects to has gone */
};

/* A client has one while it tracks. */
typedef struct tracker {
    client *client;
    unsigned modes;
    uint64_t listener_id; /* the connection that gets its messages, or 0 for itself */
    chain in_all, prefixes;
} tracker;

/* For a client that tracks already, it replaces the modes and keeps the prefixes. */
void tracking_start(client *c, unsigned modes, uint64_t listener_id);
void tracking_stop(client *c);

/* As clients see it: -1 without tracking. */
static inline int64_t tracking_redirection(const client *c) {
    return c->tracker ? (int64_t)c->tracker->listener_id : -1;
}

/* With TRACK_PREFIXES. A prefix that it has already is not added again. */
void tracking_add_prefix(client *c, slice prefix);
/* In the order of their adding: pass NULL for the first. NULL past the end. */
const slice *tracking_next_prefix(const tracker *t, const slice *previous);

/* Whether the keys that the client reads now are to be remembered. */
static inline bool tracking_wants_reads(const tracker *t) {
    return t->modes & TRACK_EXCEPTION ? !(t->modes & TRACK_OPT_OUT) : !(t->modes & TRACK_OPT_IN);
}
void tracking_remember(const client *c, slice key);

/* For the commit. `author` is NULL for what the server did by itself. */
void tracking_signal_key(slice key, const client *author);
void tracking_signal_everything(void);

/* At the end of a turn: sends what prefixes have gathered, and forgets some keys beyond tracking-table-max-keys.
 * Returns whether there are more of those. */
bool tracking_flush(void);

typedef struct {
    size_t clients, keys, items, prefixes;
} tracking_census;
tracking_census tracking_count(void);
