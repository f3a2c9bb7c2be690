#include "os/loop.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/panic.h"

enum { EVENTS_PER_WAIT = 256 };

/* The events that one call of loop_wait has yet to hand out. */
typedef struct harvest {
    struct harvest *outer;
    int next, count;
    struct epoll_event events[EVENTS_PER_WAIT];
} harvest;

static harvest *innermost;

static int poller(void) {
    static int fd = -1;
    if (unlikely(fd < 0)) fd = epoll_create1(EPOLL_CLOEXEC);
    if (unlikely(fd < 0)) panic("Failed creating the event loop: %s", strerror(errno));
    return fd;
}

static void forget_events_of(const loop_watch *watch) {
    for (harvest *h = innermost; h; h = h->outer) {
        for (int i = h->next; i < h->count; i++) {
            if (h->events[i].data.ptr == watch) h->events[i].data.ptr = NULL;
        }
    }
}

bool loop_try_interest(loop_watch *watch, unsigned interest) {
    if (interest == watch->interest) return true;
    struct epoll_event event = {.data.ptr = watch};
    if (interest & LOOP_READ) event.events |= EPOLLIN;
    if (interest & LOOP_WRITE) event.events |= EPOLLOUT;
    int operation = watch->interest ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (!interest) {
        operation = EPOLL_CTL_DEL;
        forget_events_of(watch);
    }
    if (epoll_ctl(poller(), operation, watch->fd, &event) != 0 && interest) return false;
    watch->interest = interest;
    return true;
}

void loop_set_interest(loop_watch *watch, unsigned interest) {
    if (!loop_try_interest(watch, interest)) panic("epoll_ctl: %s", strerror(errno));
}

void loop_close(loop_watch *watch) {
    if (watch->fd < 0) return;
    loop_set_interest(watch, 0);
    close(watch->fd);
    watch->fd = -1;
}

uint64_t loop_woke_at;

/* A plain mutex would let a busy loop take it back before any thread has woken up. */
static struct {
    bool is_used;
    pthread_mutex_t guard;
    pthread_cond_t turn_changed;
    uint64_t asked, served;
    loop_watch waker;
} shared = {.guard = PTHREAD_MUTEX_INITIALIZER, .turn_changed = PTHREAD_COND_INITIALIZER};

void loop_lock(void) {
    pthread_mutex_lock(&shared.guard);
    for (uint64_t own = shared.asked++; own != shared.served;) pthread_cond_wait(&shared.turn_changed, &shared.guard);
    pthread_mutex_unlock(&shared.guard);
}

void loop_unlock(void) {
    pthread_mutex_lock(&shared.guard);
    shared.served++;
    pthread_cond_broadcast(&shared.turn_changed);
    pthread_mutex_unlock(&shared.guard);
}

static void take_wake_up(loop_watch *watch, unsigned events) {
    (void)events;
    eventfd_read(watch->fd, &(eventfd_t){0});
}

void loop_share(void) {
    shared.waker = (loop_watch){.fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), .ready = take_wake_up};
    loop_set_interest(&shared.waker, LOOP_READ);
    shared.is_used = true;
    loop_lock();
}

void loop_wake(void) { eventfd_write(shared.waker.fd, 1); }

static int wait_and_dispatch(int timeout_ms, bool lets_go) {
    harvest h;
    int fd = poller();
    if (unlikely(lets_go)) loop_unlock();
    h.count = epoll_wait(fd, h.events, EVENTS_PER_WAIT, timeout_ms);
    if (unlikely(lets_go)) loop_lock();
    loop_woke_at = clock_ticks();
    if (h.count <= 0) return 0;
    h.outer = innermost;
    innermost = &h;
    for (h.next = 0; h.next < h.count;) {
        struct epoll_event event = h.events[h.next++];
        loop_watch *watch = event.data.ptr;
        if (!watch) continue;
        unsigned ready = 0;
        if (event.events & EPOLLIN) ready |= LOOP_READ & watch->interest;
        if (event.events & EPOLLOUT) ready |= LOOP_WRITE & watch->interest;
        if (event.events & (EPOLLERR | EPOLLHUP)) ready = LOOP_READ | LOOP_WRITE;
        if (ready) watch->ready(watch, ready);
    }
    innermost = h.outer;
    return h.count;
}

int loop_wait(int timeout_ms) { return wait_and_dispatch(timeout_ms, false); }
int loop_sleep(int timeout_ms) { return wait_and_dispatch(timeout_ms, shared.is_used); }
