#include "wire/wire.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

static void socket_ready(loop_watch *watch, unsigned events) {
    wire *w = container_of(watch, wire, watch);
    w->ready(w, events);
}

wire wire_on_socket(int fd, bool is_tcp) {
    if (is_tcp) socket_set_nodelay(fd, true);
    return (wire){.watch = {.fd = fd, .ready = socket_ready}};
}

void wire_move(wire *to, wire *from, wire_handler *ready) {
    wire_want(from, 0);
    *to = *from;
    to->ready = ready;
    *from = WIRE_CLOSED;
}

void wire_close(wire *w) {
    if (w->watch.fd >= 0) shutdown(w->watch.fd, SHUT_RDWR);
    loop_close(&w->watch);
}

void wire_refuse(wire *w, slice why) {
    char unread[1024];
    /* Closing with input unread would reset the connection, and could discard the refusal. */
    wire_read(w, unread, sizeof unread);
    wire_write(w, why);
    loop_close(&w->watch);
}

static ssize_t later_or_failed(wire *w) {
    if (errno == EAGAIN || errno == EINTR) return WIRE_LATER;
    w->error = errno;
    return WIRE_FAILED;
}

ssize_t wire_read(wire *w, char *into, size_t room) {
    ssize_t got = recv(w->watch.fd, into, room, 0);
    if (likely(got > 0)) return got;
    if (got < 0) return later_or_failed(w);
    w->error = 0;
    return WIRE_ENDED;
}

ssize_t wire_write(wire *w, slice bytes) {
    ssize_t sent = send(w->watch.fd, bytes.ptr, bytes.len, MSG_NOSIGNAL);
    return likely(sent >= 0) ? sent : later_or_failed(w);
}

const char *wire_error(const wire *w) { return w->error ? strerror(w->error) : "connection lost"; }

bool wire_change_wants(wire *w, unsigned events) {
    if (loop_try_interest(&w->watch, events)) return true;
    w->error = errno;
    return false;
}

unsigned wire_await(wire *w, unsigned events, int64_t timeout_ms) {
    struct pollfd watch = {.fd = w->watch.fd};
    if (events & LOOP_READ) watch.events |= POLLIN;
    if (events & LOOP_WRITE) watch.events |= POLLOUT;
    while (poll(&watch, 1, (int)min_i64(timeout_ms, INT32_MAX)) < 0 && errno == EINTR) continue;
    if (watch.revents & (POLLERR | POLLHUP)) return events;
    return (watch.revents & POLLIN ? LOOP_READ : 0) | (watch.revents & POLLOUT ? LOOP_WRITE : 0);
}

void wire_set_nodelay(wire *w, bool on) { socket_set_nodelay(w->watch.fd, on); }
void wire_set_keepalive(wire *w, int seconds) { socket_set_keepalive(w->watch.fd, seconds); }
socket_address wire_peer(const wire *w) { return socket_peer(w->watch.fd); }
