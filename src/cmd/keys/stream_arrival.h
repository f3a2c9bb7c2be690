/* RESTORE-STREAM, through which one Freshet's MIGRATE hands a big stream to another in pieces.
 *
 *     RESTORE-STREAM key BEGIN version NEW|REPLACE    the name of a landing key, in the slot of `key`
 *     RESTORE-STREAM key PIECE bytes                  how many bytes wait for this server's slowest replica
 *     RESTORE-STREAM key COMMIT length ttl            renames the landing key
 *     RESTORE-STREAM key ABORT                        also takes back a COMMIT, if nobody has changed the stream since
 *
 * The pieces, cut anywhere, are the commands of rdb/rewrite_stream.h for the landing key. That is a real key, so the
 * AOF and replicas follow in 5.0's words as it grows. It goes with its connection; failing that, it expires. */
#pragma once

#include "exec/call.h"

#define ARRIVAL_COMMAND SLICE("RESTORE-STREAM")
#define ARRIVAL_VERSION SLICE("1")

void restore_stream_command(call *c);
/* Gives up the arrivals whose connections have closed. */
void stream_arrivals_tick(void);
