/* The open end of the append-only file. Effects gather in a buffer, which is sealed and written once a turn, before any
 * reply.
 *
 * A failed write is cut off again and retried from the buffer. A failed sync is worse: the kernel may have dropped the
 * pages, and a second sync would not say so. If that puts bytes in doubt that the buffer no longer holds, the log is
 * *suspect*: it writes nothing more until a rewrite has replaced the file. Either way writes are refused meanwhile. */
#pragma once

#include "base/buf.h"
#include "os/file.h"

typedef struct {
    int fd;       /* -1 while closed */
    bool interim; /* the file is scratch space for the first rewrite, and nothing depends on its being synced */
    bool suspect;
    int error;   /* the errno that writes are refused with, or 0 */
    buf pending; /* what follows the file's `size` bytes */
    uint64_t size, synced_size;
    uint64_t delayed_syncs;
} aof_log_state;

/* Only aof_log.c changes it. */
extern aof_log_state aof_log;

/* Whether `appendfilename` is the file, and holds all that was confirmed. */
static inline bool aof_log_is_live(void) { return aof_log.fd >= 0 && !aof_log.interim && !aof_log.suspect; }

/* Starts a closed log in `fd`, whose `size` bytes are on disk and hold all the data. The log now owns it. */
void aof_log_open(int fd, uint64_t size);
/* Starts a closed log in a file with no name. Returns 0 or the errno. */
int aof_log_open_interim(void);
/* Drops the buffer. */
void aof_log_close(void);
/* Writes and syncs the rest, and a seal that says that nothing follows, and closes. */
void aof_log_finish(void);

/* For a rewrite that captures the data now: the offset at which the next effect will stand, after a SELECT. */
uint64_t aof_log_mark(void);
/* Moves the log to a rewrite's draft, which was begun at `mark` and holds all that comes before `offset`. A job syncs
 * the draft and renames it to `path`. Both files are written meanwhile, so it does not matter which of them a crash
 * leaves under that name. `ended` gets 0 or the errno, perhaps at once; until then the draft and the path are in use.
 */
void aof_log_hand_over(file_draft *draft, const char *path, uint64_t offset, uint64_t mark, void (*ended)(int error));

/* Writes the buffer, syncs it under `appendfsync always`, and lets the replies go that waited for that. If it cannot,
 * their connections are closed. */
void aof_log_flush(void);
/* Writes and syncs everything now, whatever the policy. */
bool aof_log_sync(void);
/* Waits for a background sync and a hand-over. */
void aof_log_settle(void);
/* Makes an open log suspect. */
void aof_log_distrust(int error);

/* Background syncs, and retries after a failure. */
void aof_log_tick(void);
bool aof_log_is_syncing(void);
void aof_log_reset_stats(void);
