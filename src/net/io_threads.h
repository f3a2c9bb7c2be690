/* Threads that read, parse and write for the main thread, which leases wires to them. They know no client and decide
 * nothing: a thread reads once when it is told that it may, and sends the bytes that it is given. Each sleeps in an
 * epoll of its own. Every function here is for the main thread, and so are the handlers. */
#pragma once

#include "wire/wire.h"

enum { IO_THREADS_MAX = 128, READ_SIZE = 64 * 1024 };

typedef struct {
    uint32_t argc, size;
} arrived_request;

/* What one read gave: one allocation, for mem_free. `requests` are the well-formed arrays that the bytes begin with, if
 * a request begins there at all, which only the owner knows. `words` has their arguments in a row. */
typedef struct {
    slice bytes;
    const arrived_request *requests;
    size_t request_count;
    slice words[];
} arrival;

typedef struct lease lease;

/* Each may end the lease, and may make the loop turn. */
typedef struct {
    void (*arrived)(void *owner, arrival *input);
    void (*sent)(void *owner, size_t size);
    /* WIRE_ENDED or WIRE_FAILED. The thread does no more with the wire. */
    void (*broke)(void *owner, ssize_t outcome, bool in_reading);
} lease_handlers;

/* Once. Returns how many there are. If they are fewer than `count`, errno says why. */
size_t io_threads_start(size_t count, const lease_handlers *handlers);
/* Tells the threads what lease_ask and lease_end have been told. Call it before the loop waits. */
void io_threads_post(void);

typedef struct {
    uint64_t leases, reads, writes;
} io_thread_counters;

/* Threads are numbered from 1. */
io_thread_counters *io_thread_counters_of(size_t number);

/* Gives a connected wire that wants nothing to the thread that has fewest. */
lease *lease_begin(wire *w, void *owner);
size_t lease_thread_number(const lease *l);
/* Allows one more read, and has `output` sent. Either is ignored while the one before it has not been reported in full.
 * The output must stay where it is until then. */
void lease_ask(lease *l, bool read, slice output);

/* What the thread had done and not yet reported. */
typedef struct {
    arrival *input; /* or NULL */
    size_t sent;
} lease_remains;

/* Takes the wire back at once, after the read or write that may be under way. No handler hears of the lease again. */
lease_remains lease_end(lease *l);
