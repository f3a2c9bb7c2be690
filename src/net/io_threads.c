#include "net/io_threads.h"

#include <errno.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/mem.h"
#include "os/mailbox.h"
#include "os/thread.h"
#include "resp/request.h"

enum { EVENTS_PER_WAIT = 256, REPORTS_AHEAD = 4 };

typedef struct {
    /* The main thread's. */
    buf staged;
    io_thread_counters counters;
    size_t number;

    _Alignas(CACHE_LINE) mailbox orders;
    int poller;

    /* The thread's own. */
    _Alignas(CACHE_LINE) buf reports;
    request_args args;
    buf requests;
    char bytes[READ_SIZE];
} io_thread;

struct lease {
    /* The main thread's. */
    io_thread *thread;
    void *owner; /* NULL once it has ended */
    size_t asked_to_send, reported_sent;
    bool reading;

    /* The thread holds this while it works on the lease. The main thread takes it only to end the lease. */
    pthread_mutex_t lock;
    wire *wire; /* NULL once it has ended or broken */
    arrival *input;
    slice output;
    size_t sent;
    uint32_t watched;
    bool may_read;
};

typedef struct {
    lease *lease;
    slice output;
    bool read, retire;
} order;

/* RETIRED is the last word on a lease: the thread has no order or event left that points to it. */
typedef enum { ARRIVED, SENT, READ_BROKE, WRITE_BROKE, RETIRED } report_kind;

typedef struct {
    lease *lease;
    report_kind kind;
    ssize_t result;
} report;

static mailbox reports_to_main;

/* The threads' side */

static void tell(io_thread *t, lease *l, report_kind kind, ssize_t result) {
    buf_add(&t->reports, &(report){l, kind, result}, sizeof(report));
}

static bool watch(const io_thread *t, lease *l, uint32_t events) {
    if (events == l->watched) return true;
    int operation = !events ? EPOLL_CTL_DEL : l->watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {events, {.ptr = l}};
    if (epoll_ctl(t->poller, operation, wire_descriptor(l->wire), &event) != 0 && events) return false;
    l->watched = events;
    return true;
}

static void let_go(const io_thread *t, lease *l) {
    if (l->wire) watch(t, l, 0);
    l->wire = NULL;
}

static void give_up(io_thread *t, lease *l, report_kind kind, ssize_t outcome) {
    let_go(t, l);
    tell(t, l, kind, outcome);
}

static void parse(io_thread *t, slice input) {
    static const request_limits widest = {REQUEST_MAX_ARGS, READ_SIZE, false};
    t->args.count = t->requests.len = 0;
    for (size_t size; input.len && input.ptr[0] == '*'; input = slice_from(input, size)) {
        size_t before = t->args.count;
        if (request_parse(input, &widest, &(request_progress){0}, &t->args, &size) != REQUEST_ARRAY) {
            t->args.count = before;
            return;
        }
        arrived_request parsed = {(uint32_t)(t->args.count - before), (uint32_t)size};
        buf_add(&t->requests, &parsed, sizeof parsed);
    }
}

static arrival *pack(io_thread *t, size_t size) {
    parse(t, (slice){t->bytes, size});
    arrival *a = mem_alloc(sizeof *a + t->args.count * sizeof(slice) + t->requests.len + size + 1);
    void *requests = a->words + t->args.count;
    char *bytes = mempcpy(requests, buf_slice(&t->requests).ptr, t->requests.len);
    a->bytes = (slice){memcpy(bytes, t->bytes, size), size};
    a->requests = requests;
    a->request_count = t->requests.len / sizeof(arrived_request);
    for (size_t i = 0; i < t->args.count; i++) {
        a->words[i] = (slice){bytes + (t->args.items[i].ptr - t->bytes), t->args.items[i].len};
    }
    return a;
}

static void receive(io_thread *t, lease *l) {
    ssize_t got = wire_read(l->wire, t->bytes, READ_SIZE);
    if (unlikely(got < 0)) give_up(t, l, READ_BROKE, got);
    if (got <= 0) return;
    l->input = pack(t, (size_t)got);
    l->may_read = false;
    tell(t, l, ARRIVED, got);
}

static void transmit(io_thread *t, lease *l) {
    ssize_t sent = wire_write(l->wire, l->output);
    if (unlikely(sent < 0)) give_up(t, l, WRITE_BROKE, sent);
    if (sent <= 0) return;
    l->output = slice_from(l->output, (size_t)sent);
    l->sent += (size_t)sent;
    tell(t, l, SENT, sent);
}

/* After a read the socket stays watched, since leave to read again nearly always comes before more input does. */
static void serve(io_thread *t, lease *l, bool readable, bool writable) {
    bool watches_input = l->may_read || ((l->watched & EPOLLIN) && !readable);
    if (writable && l->output.len) transmit(t, l);
    if (l->wire && l->may_read && (readable || wire_holds_input(l->wire))) receive(t, l);
    if (!l->wire || likely(watch(t, l, (watches_input ? EPOLLIN : 0) | (l->output.len ? EPOLLOUT : 0)))) return;
    wire_set_problem(l->wire, strerror(errno));
    give_up(t, l, WRITE_BROKE, WIRE_FAILED);
}

static void obey(io_thread *t, const order *o) {
    lease *l = o->lease;
    pthread_mutex_lock(&l->lock);
    l->may_read |= o->read;
    if (o->output.len) l->output = o->output;
    if (l->wire) serve(t, l, false, o->output.len > 0);
    pthread_mutex_unlock(&l->lock);
    if (o->retire) tell(t, l, RETIRED, 0);
}

static void react(io_thread *t, lease *l, uint32_t events) {
    pthread_mutex_lock(&l->lock);
    if (l->wire) serve(t, l, (events & ~(uint32_t)EPOLLOUT) != 0, (events & ~(uint32_t)EPOLLIN) != 0);
    pthread_mutex_unlock(&l->lock);
}

static void *run_thread(void *context) {
    io_thread *t = context;
    buf orders = {0};
    for (;;) {
        struct epoll_event events[EVENTS_PER_WAIT];
        int count = epoll_wait(t->poller, events, EVENTS_PER_WAIT, -1);
        mailbox_collect(&t->orders, &orders);
        for (size_t at = 0; at < orders.len; at += sizeof(order)) obey(t, (order *)(void *)(orders.data + at));
        orders.len = 0;
        for (int i = 0; i < count; i++) {
            if (events[i].data.ptr) react(t, events[i].data.ptr, events[i].events);
        }
        mem_publish();
        mailbox_post(&reports_to_main, &t->reports);
    }
    return NULL;
}

/* The main thread's side */

static io_thread *threads[IO_THREADS_MAX];
static size_t thread_count;
static const lease_handlers *handlers;

/* Not local, since a command that yields must go on with the rest. */
static buf in_hand;
static size_t heard;

static void hear(report r) {
    lease *l = r.lease;
    if (unlikely(!l->owner)) {
        if (r.kind != RETIRED) return;
        pthread_mutex_destroy(&l->lock);
        mem_free(l);
    } else if (r.kind == ARRIVED) {
        arrival *input = l->input;
        l->input = NULL;
        l->reading = false;
        l->thread->counters.reads++;
        handlers->arrived(l->owner, input);
    } else if (r.kind == SENT) {
        l->reported_sent += (size_t)r.result;
        l->thread->counters.writes++;
        handlers->sent(l->owner, (size_t)r.result);
    } else {
        handlers->broke(l->owner, r.result, r.kind == READ_BROKE);
    }
}

/* Leases and arrivals were last written on other cores. */
static void anticipate(const report *next, size_t left) {
    if (left > 2 * (size_t)REPORTS_AHEAD) __builtin_prefetch(&next[2 * (size_t)REPORTS_AHEAD].lease->input);
    if (left <= REPORTS_AHEAD) return;
    const report *soon = &next[REPORTS_AHEAD];
    __builtin_prefetch(soon->lease->owner);
    if (soon->kind == ARRIVED) __builtin_prefetch(soon->lease->input);
}

static void hear_reports(loop_watch *watch, unsigned events) {
    (void)events;
    eventfd_read(watch->fd, &(eventfd_t){0});
    mailbox_collect(&reports_to_main, &in_hand);
    while (heard < in_hand.len) {
        const report *next = (report *)(void *)(in_hand.data + heard);
        anticipate(next, (in_hand.len - heard) / sizeof *next);
        heard += sizeof *next;
        hear(*next);
    }
    in_hand.len = heard = 0;
}

void io_threads_post(void) {
    for (size_t i = 0; i < thread_count; i++) mailbox_post(&threads[i]->orders, &threads[i]->staged);
    if (unlikely(heard < in_hand.len)) eventfd_write(reports_to_main.bell, 1);
}

static bool add_thread(void) {
    io_thread *t = mem_alloc_aligned(CACHE_LINE, sizeof *t);
    memset(t, 0, offsetof(io_thread, bytes));
    t->number = thread_count + 1;
    char name[32];
    snprintf(name, sizeof name, "io_thd_%zu", t->number);
    /* On the edge, so that the bell needs no resetting. */
    struct epoll_event ring = {EPOLLIN | EPOLLET, {.ptr = NULL}};
    t->poller = epoll_create1(EPOLL_CLOEXEC);
    if (mailbox_open(&t->orders) && t->poller >= 0 && epoll_ctl(t->poller, EPOLL_CTL_ADD, t->orders.bell, &ring) == 0 &&
        thread_start(name, run_thread, t)) {
        threads[thread_count++] = t;
        return true;
    }
    int cause = errno;
    if (t->poller >= 0) close(t->poller);
    if (t->orders.bell >= 0) close(t->orders.bell);
    mem_free(t);
    errno = cause;
    return false;
}

size_t io_threads_start(size_t count, const lease_handlers *with) {
    static loop_watch bell = {.ready = hear_reports};
    handlers = with;
    if (!mailbox_open(&reports_to_main)) return 0;
    bell.fd = reports_to_main.bell;
    if (!loop_try_interest(&bell, LOOP_READ)) return 0;
    while (thread_count < count && add_thread()) continue;
    return thread_count;
}

io_thread_counters *io_thread_counters_of(size_t number) { return &threads[number - 1]->counters; }

lease *lease_begin(wire *w, void *owner) {
    io_thread *idlest = threads[0];
    for (size_t i = 1; i < thread_count; i++) {
        if (threads[i]->counters.leases < idlest->counters.leases) idlest = threads[i];
    }
    idlest->counters.leases++;
    lease *l = mem_alloc(sizeof *l);
    *l = (lease){.thread = idlest, .owner = owner, .lock = PTHREAD_MUTEX_INITIALIZER, .wire = w};
    return l;
}

size_t lease_thread_number(const lease *l) { return l->thread->number; }

void lease_ask(lease *l, bool read, slice output) {
    order o = {.lease = l, .read = read && !l->reading};
    if (l->asked_to_send == l->reported_sent) o.output = output;
    if (!o.read && !o.output.len) return;
    l->reading |= read;
    l->asked_to_send += o.output.len;
    buf_add(&l->thread->staged, &o, sizeof o);
}

lease_remains lease_end(lease *l) {
    pthread_mutex_lock(&l->lock);
    let_go(l->thread, l);
    lease_remains remains = {l->input, l->sent - l->reported_sent};
    pthread_mutex_unlock(&l->lock);
    l->owner = NULL;
    l->thread->counters.leases--;
    buf_add(&l->thread->staged, &(order){.lease = l, .retire = true}, sizeof(order));
    return remains;
}
