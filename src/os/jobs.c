#include "os/jobs.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#include "os/file.h"

enum { QUEUE_SIZE = 64, STACK_SIZE = 256 << 10 };

/* A thread and its queue of descriptors. Only the main thread adds to it. */
typedef struct {
    void (*work)(int fd);
    bool started;
    sem_t waiting;
    int queue[QUEUE_SIZE];
    unsigned added;
    atomic_uint taken;
} worker;

static bool inline_only;
static sem_t sync_ended;
static int sync_error;

static void close_descriptor(int fd) { close(fd); }

static void sync_descriptor(int fd) {
    sync_error = file_sync(fd);
    sem_post(&sync_ended);
}

/* Two threads, so that freeing a huge file never delays a sync. */
static worker closer = {.work = close_descriptor}, syncer = {.work = sync_descriptor};

static void wait_for(sem_t *semaphore) {
    while (sem_wait(semaphore) != 0) continue;
}

static void *serve(void *context) {
    worker *w = context;
    for (;;) {
        wait_for(&w->waiting);
        int fd = w->queue[w->taken % QUEUE_SIZE];
        w->taken++;
        w->work(fd);
    }
    return NULL;
}

/* The thread blocks every signal, so that handlers run on the main thread. */
static bool start(worker *w) {
    sigset_t all, before;
    pthread_attr_t attributes;
    pthread_t thread;
    sem_init(&w->waiting, 0, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    w->started = pthread_create(&thread, &attributes, serve, w) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return w->started;
}

/* With no thread or no room, the job is done here: late is better than never. */
static void submit(worker *w, int fd) {
    if (inline_only || (!w->started && !start(w)) || w->added - w->taken == QUEUE_SIZE) {
        w->work(fd);
        return;
    }
    w->queue[w->added++ % QUEUE_SIZE] = fd;
    sem_post(&w->waiting);
}

void jobs_close(int fd) { submit(&closer, fd); }

void jobs_start_sync(int fd) {
    if (!syncer.started) sem_init(&sync_ended, 0, 0);
    submit(&syncer, fd);
}

bool jobs_collect_sync(bool wait, int *error) {
    if (wait) {
        wait_for(&sync_ended);
    } else if (sem_trywait(&sync_ended) != 0) {
        return false;
    }
    *error = sync_error;
    return true;
}

void jobs_run_inline(void) { inline_only = true; }
