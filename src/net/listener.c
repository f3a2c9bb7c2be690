/* The ports that clients connect to, and who is turned away at them. */
#include <unistd.h>

#include "base/log.h"
#include "net/net.h"
#include "wire/listener.h"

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

static void turn_away(wire *w, slice why) {
    wire_refuse(w, why);
    net_stats.rejected_connections++;
}

static void turn_away_as_full(listener *l, wire *w) {
    (void)l;
    turn_away(w, SLICE(TOO_MANY_CLIENTS));
}

static bool protected_mode_refuses(const wire *w) {
    if (!settings.protected_mode || settings.bind_count || settings.requirepass[0]) return false;
    socket_address peer = wire_peer(w);
    return !socket_address_is_local(&peer);
}

static void take_client(listener *l, wire *w) {
    if (client_count() >= (size_t)settings.maxclients) {
        turn_away_as_full(l, w);
    } else if (protected_mode_refuses(w)) {
        turn_away(w, SLICE(PROTECTED_MODE_REFUSAL));
    } else {
        client *c = net_adopt(w, l->is_unix ? CLIENT_UNIX_SOCKET : 0, (slice){0});
        net_stats.connections++;
        if (settings.loglevel > LEVEL_VERBOSE) return;
        buf address = {0};
        client_format_address(c, &address);
        log_verbose("Accepted %s", buf_text(&address));
        buf_free(&address);
    }
}

static listener tcp_port = {.accepted = take_client, .overflowed = turn_away_as_full};
static listener unix_socket = {.accepted = take_client, .overflowed = turn_away_as_full};

bool net_listen(void) {
    if (settings.port && !listener_open_tcp(&tcp_port, (int)settings.port)) return false;
    const char *path = settings.unixsocket;
    if (path[0] && !listener_open_unix(&unix_socket, path, (unsigned)settings.unixsocketperm)) return false;
    if (listener_is_open(&tcp_port) || listener_is_open(&unix_socket)) return true;
    log_warning("Configured to not listen anywhere, exiting.");
    return false;
}

void net_close_listeners(bool remove_socket_file) {
    listener_close(&tcp_port);
    listener_close(&unix_socket);
    if (!remove_socket_file || !settings.unixsocket[0]) return;
    log_notice("Removing the unix socket file.");
    unlink(settings.unixsocket);
}
