/* Work that may take long, done on background threads. Its end wakes the loop. */
#pragma once

#include <pthread.h>

#include "ds/chain.h"

/* Embed one in its owner, all zero but for the functions. From job_start until `done`, whatever `work` touches belongs
 * to the thread. */
typedef struct job {
    /* On the lane's thread. It must not allocate or log. */
    void (*work)(struct job *j);
    /* On the main thread, from loop_wait, so also while a load or a busy script keeps the loop turning; or from
     * job_wait. It may start the job again, or free it. */
    void (*done)(struct job *j);

    chain link;
    bool started, worked;
} job;

/* A thread, started when it is first needed, which does its jobs in order. Work that must not wait for other work takes
 * a lane of its own. Keep it in static memory, all zero. */
typedef struct {
    chain waiting;
    pthread_cond_t has_work;
    bool has_thread;
} job_lane;

/* Takes the descriptor that wakes the loop, before clients can have used up them all. */
void jobs_setup(void);

/* Not in a child process. If no thread can be had, the work is done here, but `done` still comes later. */
void job_start(job_lane *lane, job *j);
/* Whether it has been started and `done` has yet to be called. */
static inline bool job_is_running(const job *j) { return j->started; }
/* Waits for the work and calls `done`. Does nothing if the job is not running. */
void job_wait(job *j);

/* Closes `fd` soon, since the last close of a big file is slow. In a job or a child, it closes at once. */
void jobs_close(int fd);
/* For a child process, which has no threads. */
void jobs_forget_threads(void);
