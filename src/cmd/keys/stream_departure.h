/* MIGRATE of big streams, in pieces, while the server goes on. stream_arrival.h has the other side and the protocol.
 *
 * The entries go first, while the stream is in use. Then writes to it wait while its groups follow, and for the one
 * round trip in which it changes hands, all writes do. A target that lacks the command gets it whole, as in 5.0. */
#pragma once

#include "cmd/keys/migrate_whole.h"
#include "exec/call.h"

/* Whether sending it whole would keep other clients waiting. */
bool stream_departs_in_pieces(const object *o);
bool stream_is_departing(const database *db, slice key);

/* Blocks the caller, which must be able to block, and replies when the last key has gone or one has failed. */
void stream_depart(call *c, const migrate_terms *terms, const slice *keys, size_t count, bool has_moved_one);
