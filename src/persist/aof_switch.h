/* Turning the append-only file on and off while the server runs.
 *
 * The reply to `CONFIG SET appendonly yes` is the promise that writes are logged, so it waits until a rewrite has put
 * the log in place. Its connection goes on running commands, and no other waits. If the rewrite fails, the connection
 * is closed, and the server keeps trying. */
#pragma once

#include "base/buf.h"

/* The hooks of `appendonly`, `dir` and `dbfilename`. */
bool aof_switch_apply(buf *problem);
bool aof_switch_check_dir(buf *problem);
bool aof_switch_check_dbfilename(buf *problem);

/* As feature.end_turn. */
int64_t aof_switch_end_turn(void);
