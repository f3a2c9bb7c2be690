/* The one child process, which writes out the data as it was at the fork. It dies with its parent. */
#pragma once

#include "base/compiler.h"

typedef enum {
    CHILD_NONE,
    CHILD_SNAPSHOT,
    CHILD_REWRITE,
    CHILD_TRANSFER, /* a snapshot sent to replicas */
    CHILD_DEBUGGER  /* only for child_start_aside */
} child_kind;

typedef struct {
    int pid;
    bool succeeded;
    bool cancelled; /* by child_cancel or SIGUSR1: not a fault */
    int signal;     /* that killed it, or 0 */
    int64_t seconds;
    size_t copied_bytes; /* memory that it no longer shared with the parent */
} child_outcome;

typedef struct {
    child_kind kind;
    /* In the child, where every descriptor above 2 is closed except those in `keep`. Returns whether it succeeded. */
    bool (*run)(void *context);
    /* In the parent, once, from child_poll or child_cancel. No child is running by then. */
    void (*ended)(void *context, const child_outcome *outcome);
    void *context;
    const int *keep;
    size_t keep_count;
} child_task;

/* No child may be running. Returns 0 or the errno of fork. */
int child_start(const child_task *task);
/* Starts a child that is not "the" child, and leaves the server's files alone. Returns its pid, for the caller to wait
 * for, or -1. `ended` is not used. */
int child_start_aside(const child_task *task);

/* One more descriptor that every child keeps, or -1. */
void child_keep_in_all(int fd);

child_kind child_running(void);
int child_pid(void);
/* How long the running child has been at it. */
int64_t child_seconds(void);

typedef struct {
    size_t keys, keys_done, copied_bytes;
    int64_t measured_at_us; /* when `copied_bytes` was, on the monotonic clock; 0 for not yet */
} child_progress;
/* All zero if none is running. */
child_progress child_read_progress(void);
/* For what writes out keys. Outside the child they do nothing. */
void child_expect_keys(size_t count);
void child_note_keys(size_t count);

/* Notices a child that has ended. persist_tick calls it. */
void child_poll(void);
/* Kills the child, if there is one, and waits for it. */
void child_cancel(void);

/* `prepare` is called first thing in each child, with the title that it should take, such as "redis-rdb-bgsave". */
void child_on_start(void (*prepare)(const char *title));
/* `observe` is called in the parent with the duration of each fork. */
void child_on_fork(void (*observe)(int64_t duration_us));
/* For latest_fork_usec. CONFIG RESETSTAT may clear it. */
extern int64_t child_latest_fork_us;

typedef struct {
    uint64_t started[CHILD_DEBUGGER], failed_in_a_row[CHILD_DEBUGGER];
} child_counters;
extern child_counters child_stats;
