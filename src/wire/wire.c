#include "wire/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "base/mem.h"
#include "wire/inside.h"

enum { MOST_PENDING_REFUSALS = 8 }; /* few enough for the descriptors that `maxclients` leaves spare */

void wire_settle(wire *w) {
    if (!wire_watch(w)) w->ready(w, LOOP_READ | LOOP_WRITE);
}

static bool is_opening(const wire *w) { return w->state >= WIRE_DIALING; }

static void open_further(wire *w) {
    if (w->state == WIRE_DIALING) {
        dial_step(w);
    } else {
        tls_handshake_step(w);
    }
}

static void socket_ready(loop_watch *watch, unsigned events) {
    wire *w = container_of(watch, wire, watch);
    if (likely(w->state == WIRE_PLAIN)) {
        w->ready(w, events);
    } else if (w->state == WIRE_SECURE) {
        tls_call_handler(w, events);
    } else {
        open_further(w);
        wire_settle(w);
    }
}

void wire_begin(wire *w, wire_handler *ready) {
    *w = (wire){.watch = {.fd = -1, .ready = socket_ready}, .ready = ready, .state = WIRE_DIALING};
}

wire wire_on_socket(int fd, bool is_tcp) {
    if (is_tcp) socket_set_nodelay(fd, true);
    return (wire){.watch = {.fd = fd, .ready = socket_ready}, .state = WIRE_PLAIN};
}

void wire_move(wire *to, wire *from, wire_handler *ready) {
    loop_set_interest(&from->watch, 0);
    *to = *from;
    to->ready = ready;
    to->wants = 0;
    if (to->dial) dial_moved(to);
    if (to->tls) tls_moved(to);
    *from = WIRE_CLOSED;
}

static void release(wire *w) {
    if (w->dial) dial_end(w);
    if (w->tls) tls_end(w);
    loop_close(&w->watch);
    w->state = WIRE_DOWN;
    w->wants = 0;
}

void wire_close(wire *w) {
    if (w->tls) tls_end(w);
    if (w->watch.fd >= 0) shutdown(w->watch.fd, SHUT_RDWR);
    release(w);
}

int wire_give_up_socket(wire *w) {
    loop_set_interest(&w->watch, 0);
    int fd = w->watch.fd;
    *w = WIRE_CLOSED;
    return fd;
}

void wire_disown(wire *w) {
    loop_close(&w->watch); /* first, so that TLS has nowhere to send its farewell */
    release(w);
}

void wire_break(wire *w, const char *cause) {
    wire_close(w);
    w->problem = cause;
}

static void refuse_now(wire *w, slice why) {
    char unread[1024];
    /* Closing with input unread would reset the connection, and could discard the refusal. */
    wire_read(w, unread, sizeof unread);
    wire_write(w, why);
    release(w);
}

typedef struct {
    wire wire;
    slice why;
} refusal;

static size_t pending_refusals;

static void finish_refusal(wire *w, unsigned events) {
    (void)events;
    refusal *r = container_of(w, refusal, wire);
    refuse_now(w, r->why);
    mem_free(r);
    pending_refusals--;
}

void wire_refuse(wire *w, slice why) {
    if (!is_opening(w) || pending_refusals == MOST_PENDING_REFUSALS) {
        refuse_now(w, why);
        return;
    }
    refusal *r = mem_alloc(sizeof *r);
    pending_refusals++;
    r->why = why;
    wire_move(&r->wire, w, finish_refusal);
    if (!wire_want(&r->wire, LOOP_WRITE)) finish_refusal(&r->wire, 0);
}

static ssize_t later_or_failed(wire *w) {
    if (errno == EAGAIN || errno == EINTR) return WIRE_LATER;
    w->problem = strerror(errno);
    return WIRE_FAILED;
}

static ssize_t not_connected(const wire *w) { return is_opening(w) ? WIRE_LATER : WIRE_FAILED; }

ssize_t wire_read(wire *w, char *into, size_t room) {
    if (unlikely(w->state != WIRE_PLAIN)) return w->state == WIRE_SECURE ? tls_read(w, into, room) : not_connected(w);
    ssize_t got = recv(w->watch.fd, into, room, 0);
    if (likely(got > 0)) return got;
    return got < 0 ? later_or_failed(w) : WIRE_ENDED;
}

ssize_t wire_write(wire *w, slice bytes) {
    if (unlikely(w->state != WIRE_PLAIN)) return w->state == WIRE_SECURE ? tls_write(w, bytes) : not_connected(w);
    ssize_t sent = send(w->watch.fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    return likely(sent >= 0) ? sent : later_or_failed(w);
}

bool wire_holds_input(const wire *w) { return w->tls && tls_holds_input(w); }

const char *wire_error(const wire *w) { return w->problem ? w->problem : "connection lost"; }

/* What the socket must be ready for, if the owner wants `events`. */
static unsigned needs(const wire *w, unsigned events) {
    if (w->state == WIRE_HANDSHAKING) return tls_handshake_needs(w);
    return w->state == WIRE_DIALING ? LOOP_WRITE : events;
}

bool wire_watch(wire *w) {
    bool watched = w->watch.fd < 0 || loop_try_interest(&w->watch, needs(w, w->wants));
    if (!watched || (w->tls && !tls_watch(w))) wire_break(w, strerror(errno));
    return w->state != WIRE_DOWN;
}

bool wire_change_wants(wire *w, unsigned events) {
    w->wants = (uint8_t)events;
    return wire_watch(w);
}

static unsigned poll_socket(int fd, unsigned events, int64_t timeout_ms) {
    struct pollfd watch = {.fd = fd};
    if (events & LOOP_READ) watch.events |= POLLIN;
    if (events & LOOP_WRITE) watch.events |= POLLOUT;
    while (poll(&watch, 1, (int)min_i64(timeout_ms, INT32_MAX)) < 0 && errno == EINTR) continue;
    if (watch.revents & (POLLERR | POLLHUP)) return events;
    return (watch.revents & POLLIN ? LOOP_READ : 0) | (watch.revents & POLLOUT ? LOOP_WRITE : 0);
}

unsigned wire_await(wire *w, unsigned events, int64_t timeout_ms) {
    while (is_opening(w)) {
        if (!poll_socket(w->watch.fd, needs(w, events), timeout_ms)) return 0;
        open_further(w);
    }
    if ((events & LOOP_READ) && wire_holds_input(w)) return LOOP_READ;
    return w->state == WIRE_DOWN ? events : poll_socket(w->watch.fd, events, timeout_ms);
}

void wire_set_nodelay(wire *w, bool on) { socket_set_nodelay(w->watch.fd, on); }

void wire_set_keepalive(wire *w, int seconds) {
    w->keepalive = seconds;
    if (!w->dial) socket_set_keepalive(w->watch.fd, seconds);
}

void wire_limit_delivery(wire *w, int ms) { socket_limit_delivery(w->watch.fd, ms); }

socket_address wire_peer(const wire *w) { return socket_peer(w->watch.fd); }
socket_address wire_local(const wire *w) { return socket_local(w->watch.fd); }
