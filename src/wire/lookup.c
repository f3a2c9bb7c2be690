/* Each name has a thread of its own, since a resolver that hangs on one name must not hold up the others. */
#include "wire/lookup.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/loop.h"

typedef struct {
    chain link, askers;
    char *host;
    host_addresses found;
} query;

static chain running;
static int finished_pipe[2]; /* carries the address of each query that has ended */

static void *resolve(void *context) {
    query *q = context;
    socket_look_up(q->host, &q->found);
    mem_publish();
    while (write(finished_pipe[1], (void *)&context, sizeof context) < 0 && errno == EINTR) continue;
    return NULL;
}

static void free_query(query *q) {
    mem_free(q->host);
    mem_free(q);
}

static void deliver(loop_watch *watch, unsigned events) {
    (void)events;
    void *ended;
    if (read(watch->fd, (void *)&ended, sizeof ended) != sizeof ended) return;
    query *q = ended;
    chain_remove(&q->link);
    for (chain *link; (link = chain_pop(&q->askers));) {
        lookup *l = container_of(link, lookup, link);
        l->done(l, &q->found);
    }
    free_query(q);
}

static bool watch_for_results(void) {
    static loop_watch results = {.fd = -1, .ready = deliver};
    if (results.fd < 0 && pipe2(finished_pipe, O_CLOEXEC | O_NONBLOCK) != 0) return false;
    results.fd = finished_pipe[0];
    return loop_try_interest(&results, LOOP_READ);
}

/* The thread blocks every signal, so that handlers run on the main thread. */
static bool start_thread(query *q) {
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&thread, NULL, resolve, q);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error) pthread_detach(thread);
    errno = error;
    return !error;
}

static query *query_for(const char *host) {
    chain_each (link, &running) {
        query *q = container_of(link, query, link);
        if (strcmp(q->host, host) == 0) return q;
    }
    query *q = mem_zalloc(sizeof *q);
    q->host = mem_strdup(host);
    if (!watch_for_results() || !start_thread(q)) {
        free_query(q);
        return NULL;
    }
    chain_append(&running, &q->link);
    return q;
}

bool lookup_start(lookup *l, const char *host) {
    lookup_cancel(l);
    query *q = query_for(host);
    if (q) chain_append(&q->askers, &l->link);
    return q != NULL;
}
