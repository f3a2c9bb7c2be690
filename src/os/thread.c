#include "os/thread.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

enum { STACK_SIZE = 256 << 10 };

bool thread_start(const char *name, void *(*run)(void *context), void *context) {
    sigset_t all, before;
    pthread_attr_t attributes;
    pthread_t thread;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int failure = pthread_create(&thread, &attributes, run, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    if (!failure && name) pthread_setname_np(thread, name);
    errno = failure;
    return !failure;
}
