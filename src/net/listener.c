/* Listening sockets, and who is turned away at them. */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "net/net.h"
#include "os/loop.h"

enum { ACCEPTS_PER_TURN = 256 };

#define TOO_MANY_CLIENTS "-ERR max number of clients reached\r\n"
#define PROTECTED_MODE_REFUSAL                                                                                         \
    "-DENIED Redis is running in protected mode because protected mode is enabled, no bind address was specified, no " \
    "authentication password is requested to clients. In this mode connections are only accepted from the loopback "   \
    "interface. If you want to connect from external computers to Redis you may adopt one of the following "           \
    "solutions: 1) Just disable protected mode sending the command 'CONFIG SET protected-mode no' from the loopback "  \
    "interface by connecting to Redis from the same host the server is running, however MAKE SURE Redis is not "       \
    "publicly accessible from internet if you do so. Use CONFIG REWRITE to make this change permanent. 2) "            \
    "Alternatively you can just disable the protected mode by editing the Redis configuration file, and setting the "  \
    "protected mode option to 'no', and then restarting the server. 3) If you started the server manually just for "   \
    "testing, restart it with the '--protected-mode no' option. 4) Setup a bind address or an authentication "         \
    "password. NOTE: You only need to do one of the above things in order for the server to start accepting "          \
    "connections from the outside.\r\n"

typedef struct {
    loop_watch watch;
    bool is_unix;
} listener;

static listener listeners[MAX_BIND_ADDRESSES + 1];
static size_t listener_count;
/* Given up when descriptors run out, so that a waiting connection can be told so instead of waking us for ever. */
static int spare_fd = -1;

static void turn_away(int fd, slice why) {
    char unread[1024];
    /* Closing with input unread would reset the connection, and could discard the refusal. */
    (void)recv(fd, unread, sizeof unread, MSG_DONTWAIT);
    (void)send(fd, why.ptr, why.len, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(fd);
    net_stats.rejected_connections++;
}

static void turn_away_for_want_of_descriptors(int listening_fd) {
    static int64_t warned_at;
    if (clock_now() - warned_at >= 1000) {
        log_warning("Accepting client connection: %s", strerror(errno));
        warned_at = clock_now();
    }
    if (spare_fd >= 0) close(spare_fd);
    int fd = accept4(listening_fd, NULL, NULL, SOCK_CLOEXEC);
    if (fd >= 0) turn_away(fd, SLICE(TOO_MANY_CLIENTS));
    spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static bool protected_mode_refuses(int fd) {
    if (!settings.protected_mode || settings.bind_count || settings.requirepass[0]) return false;
    socket_address peer = socket_peer(fd);
    return !socket_address_is_local(&peer);
}

static void admit(int fd, bool is_unix) {
    if (client_count() >= (size_t)settings.maxclients) {
        turn_away(fd, SLICE(TOO_MANY_CLIENTS));
    } else if (protected_mode_refuses(fd)) {
        turn_away(fd, SLICE(PROTECTED_MODE_REFUSAL));
    } else {
        client *c = net_adopt(fd, is_unix ? CLIENT_UNIX_SOCKET : 0, (slice){0});
        net_stats.connections++;
        if (settings.loglevel > LEVEL_VERBOSE) return;
        buf address = {0};
        client_format_address(c, &address);
        log_verbose("Accepted %s", buf_text(&address));
        buf_free(&address);
    }
}

static void accept_waiting(loop_watch *watch, unsigned events) {
    (void)events;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(watch->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            if (errno == EMFILE || errno == ENFILE) turn_away_for_want_of_descriptors(watch->fd);
            return;
        }
        admit(fd, container_of(watch, listener, watch)->is_unix);
    }
}

static void add_listener(int fd, bool is_unix) {
    listener *added = &listeners[listener_count++];
    *added = (listener){{.fd = fd, .ready = accept_waiting}, is_unix};
    loop_set_interest(&added->watch, LOOP_READ);
}

static bool listen_on(const char *address, const char *shown, bool optional) {
    socket_problem problem;
    int fd = socket_listen_tcp(address, (int)settings.port, (int)settings.tcp_backlog, &problem);
    if (fd >= 0) {
        add_listener(fd, false);
        return true;
    }
    log_warning("Could not create server TCP listening socket %s:%d: %s", shown, (int)settings.port, problem.text);
    /* As in 5.0, an address that this machine lacks is skipped, so long as another works. */
    int code = problem.code;
    bool unavailable = code == EADDRNOTAVAIL || code == EAFNOSUPPORT || code == EPROTONOSUPPORT || code == ENOPROTOOPT;
    return unavailable || (optional && code != EADDRINUSE);
}

static bool listen_on_tcp(void) {
    if (settings.bind_count == 0) return listen_on("::", "*", false) && listen_on("0.0.0.0", "*", false);
    for (size_t i = 0; i < settings.bind_count; i++) {
        bool optional = settings.bind[i][0] == '-';
        const char *name = settings.bind[i] + optional, *address = name;
        if (strcmp(name, "*") == 0) address = "0.0.0.0";
        if (strcmp(name, "::*") == 0) address = "::";
        if (!listen_on(address, name, optional)) return false;
    }
    return true;
}

static bool listen_on_unix(void) {
    socket_problem problem;
    unlink(settings.unixsocket);
    int fd =
        socket_listen_unix(settings.unixsocket, (unsigned)settings.unixsocketperm, (int)settings.tcp_backlog, &problem);
    if (fd < 0) {
        log_warning("Opening Unix socket: %s", problem.text);
        return false;
    }
    add_listener(fd, true);
    return true;
}

bool net_listen(void) {
    if (settings.port && !listen_on_tcp()) return false;
    if (settings.unixsocket[0] && !listen_on_unix()) return false;
    if (listener_count == 0) {
        log_warning("Configured to not listen anywhere, exiting.");
        return false;
    }
    spare_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    return true;
}

void net_close_listeners(bool remove_socket_file) {
    /* A plain close: a child shares the event loop with its parent, and must not take them out of it. */
    while (listener_count) close(listeners[--listener_count].watch.fd);
    if (!remove_socket_file || !settings.unixsocket[0]) return;
    log_notice("Removing the unix socket file.");
    unlink(settings.unixsocket);
}
