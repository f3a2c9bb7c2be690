/* The open end of the append-only file. Effects gather in a buffer, which is written once a turn, before any reply.
 *
 * A failed write is cut off again and retried from the buffer. A failed sync is worse: the kernel may have dropped the
 * pages, and a second sync would not say so. If that puts bytes in doubt that the buffer no longer holds, the log is
 * *suspect*: it writes nothing more until a rewrite has replaced the file. Either way writes are refused meanwhile. */
#pragma once

#include "base/buf.h"

typedef struct {
    int fd;       /* -1 while closed */
    bool interim; /* the file is scratch space for the first rewrite, and nothing depends on its being synced */
    bool suspect;
    int error;   /* the errno that writes are refused with, or 0 */
    buf pending; /* what follows the file's `size` bytes */
    uint64_t size, synced_size;
    bool syncing;
    uint64_t delayed_syncs;
} aof_log_state;

/* Only aof_log.c changes it. */
extern aof_log_state aof_log;

/* Goes on in `fd`, whose `size` bytes are on disk, and which the log now owns. An open log closes its old file, and
 * keeps the buffer except for its first `covered` bytes. */
void aof_log_use(int fd, uint64_t size, size_t covered);
/* Starts a closed log in a file with no name. Returns 0 or the errno. */
int aof_log_open_interim(void);
/* Drops the buffer; call aof_log_sync first to keep it. */
void aof_log_close(void);

/* The offset at which the next effect will stand. What follows there starts with a SELECT. */
uint64_t aof_log_mark(void);

/* Writes the buffer, syncs it under `appendfsync always`, and lets the replies go that waited for that. */
void aof_log_flush(void);
/* Writes and syncs everything now, whatever the policy. */
bool aof_log_sync(void);
/* Waits for a background sync, so that `suspect` is up to date. */
void aof_log_settle(void);
void aof_log_distrust(int error);

/* Background syncs, and retries after a failure. */
void aof_log_tick(void);
void aof_log_reset_stats(void);

/* `size`, kept up to date in memory that a child process shares. */
uint64_t aof_log_shared_size(void);
