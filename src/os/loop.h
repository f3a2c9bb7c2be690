/* The event loop: level-triggered epoll. It has no timers; the caller of loop_wait chooses the timeout. */
#pragma once

#include "base/compiler.h"

enum { LOOP_READ = 1, LOOP_WRITE = 2 };

/* Embed one in whatever owns the descriptor. An error or a hang-up is reported as both kinds of readiness. */
typedef struct loop_watch {
    int fd;
    unsigned interest;
    void (*ready)(struct loop_watch *watch, unsigned events);
} loop_watch;

/* Sets what to wait for. With 0 the watch is forgotten, events in hand included, so it may be closed and freed.
 * False, with errno set and nothing changed, if the kernel has no room for it. That never happens with 0. */
bool loop_try_interest(loop_watch *watch, unsigned interest);
/* The same for a watch that the server cannot do without: a failure ends the process. */
void loop_set_interest(loop_watch *watch, unsigned interest);
/* Forgets the watch, closes its descriptor and sets `fd` to -1. Does nothing if it is -1 already. */
void loop_close(loop_watch *watch);

/* Waits up to `timeout_ms` and runs the handlers of what is ready. A handler may call it again. Returns their number.
 */
int loop_wait(int timeout_ms);
/* The same for the main loop, between turns. While it waits, other threads may have the lock. */
int loop_sleep(int timeout_ms);

/* From now on the main thread holds a lock that other threads can ask for, and is served in order of asking. */
void loop_share(void);
void loop_lock(void);
void loop_unlock(void);
/* After loop_share, from any thread: makes the loop take another turn. */
void loop_wake(void);

/* The clock_ticks at which the latest wait ended. */
extern uint64_t loop_woke_at;
