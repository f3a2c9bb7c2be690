#include "os/jobs.h"

#include <errno.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "base/panic.h"
#include "os/loop.h"
#include "os/thread.h"

/* It guards every lane's queue, `ended`, and each job's `link` and `worked`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t one_has_ended = PTHREAD_COND_INITIALIZER;
static chain ended;
static _Thread_local bool in_background;

static void conclude(job *j) {
    j->started = j->worked = false;
    j->done(j);
}

static void conclude_ended(loop_watch *watch, unsigned events) {
    (void)events;
    eventfd_t count;
    eventfd_read(watch->fd, &count);
    for (;;) {
        pthread_mutex_lock(&lock);
        chain *link = chain_pop(&ended);
        pthread_mutex_unlock(&lock);
        if (!link) return;
        conclude(container_of(link, job, link));
    }
}

static loop_watch waker = {.fd = -1, .ready = conclude_ended};

void jobs_setup(void) {
    if (waker.fd >= 0) return;
    waker.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (waker.fd < 0) panic("eventfd: %s", strerror(errno));
    loop_set_interest(&waker, LOOP_READ);
}

static void perform(job *j) {
    j->work(j);
    mem_publish();
    pthread_mutex_lock(&lock);
    j->worked = true;
    chain_append(&ended, &j->link);
    pthread_cond_signal(&one_has_ended);
    pthread_mutex_unlock(&lock);
    eventfd_write(waker.fd, 1);
}

static void *serve(void *context) {
    job_lane *lane = context;
    in_background = true;
    for (;;) {
        pthread_mutex_lock(&lock);
        while (chain_is_empty(&lane->waiting)) pthread_cond_wait(&lane->has_work, &lock);
        job *j = container_of(chain_pop(&lane->waiting), job, link);
        pthread_mutex_unlock(&lock);
        perform(j);
    }
    return NULL;
}

static bool start_thread(job_lane *lane) {
    pthread_cond_init(&lane->has_work, NULL);
    return lane->has_thread = thread_start(NULL, serve, lane);
}

void job_start(job_lane *lane, job *j) {
    require(!j->started && !in_background);
    jobs_setup();
    j->started = true;
    if (!lane->has_thread && !start_thread(lane)) {
        perform(j);
        return;
    }
    pthread_mutex_lock(&lock);
    chain_append(&lane->waiting, &j->link);
    pthread_cond_signal(&lane->has_work);
    pthread_mutex_unlock(&lock);
}

void job_wait(job *j) {
    if (!j->started) return;
    pthread_mutex_lock(&lock);
    while (!j->worked) pthread_cond_wait(&one_has_ended, &lock);
    chain_remove(&j->link);
    pthread_mutex_unlock(&lock);
    conclude(j);
}

typedef struct {
    job job;
    int fd;
} closing;

static void close_descriptor(job *j) { close(container_of(j, closing, job)->fd); }
static void free_closing(job *j) { mem_free(container_of(j, closing, job)); }

void jobs_close(int fd) {
    static job_lane lane;
    if (in_background) {
        close(fd);
        return;
    }
    closing *c = mem_alloc(sizeof *c);
    *c = (closing){{.work = close_descriptor, .done = free_closing}, fd};
    job_start(&lane, &c->job);
}

void jobs_forget_threads(void) { in_background = true; }
