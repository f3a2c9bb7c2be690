#include "wire/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/rehearsal.h"
#include "wire/inside.h"

enum { ACCEPTS_PER_TURN = 256, REST_MS = 100 };

/* Given up when descriptors run out, so that a waiting connection can be told so instead of waking us for ever. */
static int spare_fd = -1;
static socket_address first_address;

static void keep_spare_descriptor(void) {
    if (spare_fd < 0) spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool accept_one(const listening_socket *s, wire *w) {
    int fd = accept4(s->watch.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd >= 0) *w = wire_on_socket(fd, !s->owner->is_unix);
    return fd >= 0;
}

static void log_accept_failure(int error) {
    static int64_t warned_at;
    if (clock_now() - warned_at < 1000) return;
    log_warning("Accepting client connection: %s", strerror(error));
    warned_at = clock_now();
}

static bool turn_one_away(const listening_socket *s) {
    if (spare_fd >= 0) close(spare_fd);
    spare_fd = -1;
    wire w = WIRE_CLOSED;
    bool came = accept_one(s, &w);
    if (s->owner->tls) wire_close(&w);
    if (came && s->owner->overflowed) s->owner->overflowed(s->owner, &w);
    wire_close(&w);
    keep_spare_descriptor();
    return came;
}

static void resume(timer *t) {
    listener *l = container_of(t, listener, rest);
    for (size_t i = 0; i < l->count; i++) {
        if (!loop_try_interest(&l->sockets[i].watch, LOOP_READ)) timer_after(t, REST_MS);
    }
}

/* A connection that the kernel cannot hand over stays queued, and would keep the loop spinning. */
static void rest(listening_socket *s) {
    loop_set_interest(&s->watch, 0);
    s->owner->rest.fire = resume;
    timer_after(&s->owner->rest, REST_MS);
}

static void hand_over(listener *l, wire *w) {
    if (l->tls) tls_accept(w, l->for_clients ? (certificate_demand)tls_settings.auth_clients : CERTIFICATE_REQUIRED);
    if (!wire_has_failed(w)) l->accepted(l, w);
}

static void accept_waiting(loop_watch *watch, unsigned events) {
    (void)events;
    listening_socket *s = container_of(watch, listening_socket, watch);
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        wire w;
        if (accept_one(s, &w)) {
            hand_over(s->owner, &w);
            continue;
        }
        int error = errno;
        if (error == EAGAIN || error == EINTR || error == ECONNABORTED) return;
        log_accept_failure(error);
        if ((error != EMFILE && error != ENFILE) || !turn_one_away(s)) rest(s);
        return;
    }
}

static bool add_socket(listener *l, int fd) {
    listening_socket *added = &l->sockets[l->count++];
    *added = (listening_socket){{.fd = fd, .ready = accept_waiting}, l};
    if (rehearsing) {
        loop_close(&added->watch);
        return true;
    }
    keep_spare_descriptor();
    if (loop_try_interest(&added->watch, LOOP_READ)) return true;
    log_warning("Could not watch a listening socket: %s", strerror(errno));
    return false;
}

static bool listen_on(listener *l, const char *address, int port, const char *shown, bool optional) {
    socket_problem problem;
    int fd = socket_listen_tcp(address, port, (int)settings.tcp_backlog, &problem);
    if (fd >= 0) return add_socket(l, fd);
    if (rehearsing && problem.code == EADDRINUSE && !problem.is_own_doing) {
        log_notice("%s:%d is in use. Whatever listens there has to stop first.", shown, port);
        return add_socket(l, -1);
    }
    log_warning("Could not create server TCP listening socket %s:%d: %s", shown, port, problem.text);
    /* As in 5.0, an address that this machine lacks is skipped, so long as another works. */
    int code = problem.code;
    bool unavailable = code == EADDRNOTAVAIL || code == EAFNOSUPPORT || code == EPROTONOSUPPORT || code == ENOPROTOOPT;
    return unavailable || (optional && code != EADDRINUSE);
}

static bool listen_on_each_address(listener *l, int port) {
    if (settings.bind_count == 0)
        return listen_on(l, "::", port, "*", false) && listen_on(l, "0.0.0.0", port, "*", false);
    for (size_t i = 0; i < settings.bind_count; i++) {
        bool optional = settings.bind[i][0] == '-';
        const char *name = settings.bind[i] + optional, *address = name;
        if (strcmp(name, "*") == 0) address = "0.0.0.0";
        if (strcmp(name, "::*") == 0) address = "::";
        if (!listen_on(l, address, port, name, optional)) return false;
    }
    return true;
}

bool listener_open_tcp(listener *l, int port) {
    bool ok = listen_on_each_address(l, port);
    if (!ok) listener_close(l);
    if (l->count) first_address = socket_local(l->sockets[0].watch.fd);
    return ok;
}

const char *listener_first_address(void) {
    const char *ip = first_address.ip;
    return ip[0] && strcmp(ip, "::") != 0 && strcmp(ip, "0.0.0.0") != 0 ? ip : NULL;
}

bool listener_open_unix(listener *l, const char *path, unsigned mode) {
    socket_problem problem;
    l->is_unix = true;
    if (!rehearsing) unlink(path);
    int fd = socket_listen_unix(path, mode, (int)settings.tcp_backlog, &problem);
    if (fd >= 0 && add_socket(l, fd)) return true;
    if (fd < 0) log_warning("Opening Unix socket: %s", problem.text);
    listener_close(l);
    return false;
}

void listener_close(listener *l) {
    timer_cancel(&l->rest);
    while (l->count) loop_close(&l->sockets[--l->count].watch);
}
