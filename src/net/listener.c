/* The ports that clients connect to, and who is turned away at them. */
#include <unistd.h>

#include "base/log.h"
#include "net/connection.h"
#include "wire/listener.h"
#include "wire/tls.h"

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
#define BOUND_PROTECTED_MODE_REFUSAL                                                                                   \
    "-DENIED Redis is running in protected mode because protected mode is enabled and no password is set for the "     \
    "default user. Set a password, or 'protected-mode no'.\r\n"

static void turn_away(wire *w, slice why) {
    wire_refuse(w, why);
    net_stats.rejected_connections++;
}

static void turn_away_as_full(listener *l, wire *w) {
    (void)l;
    turn_away(w, SLICE(TOO_MANY_CLIENTS));
}

/* From Redis 7 on, `bind` does not end protected mode, and a file of those versions may count on that. */
bool net_protected_mode_refuses(int fd) {
    bool is_opened = settings.bind_count && !settings.file_is_from_7;
    if (!settings.protected_mode || is_opened || !acl_default_is_open()) return false;
    socket_address peer = socket_peer(fd);
    return !socket_address_is_local(&peer);
}

static void take_client(listener *l, wire *w) {
    if (client_count() >= (size_t)settings.maxclients) {
        turn_away_as_full(l, w);
    } else if (net_protected_mode_refuses(w->watch.fd)) {
        turn_away(w, settings.bind_count ? SLICE(BOUND_PROTECTED_MODE_REFUSAL) : SLICE(PROTECTED_MODE_REFUSAL));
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

#define FOR_CLIENTS .accepted = take_client, .overflowed = turn_away_as_full, .for_clients = true

static listener tcp_port = {FOR_CLIENTS}, unix_socket = {FOR_CLIENTS};
/* Two, so that a new port is open before the old one is given up. */
static listener tls_ports[2] = {{FOR_CLIENTS, .tls = true}, {FOR_CLIENTS, .tls = true}};
static int64_t open_tls_port;

static bool move_tls_port(void) {
    if (tls_settings.port == open_tls_port) return true;
    size_t old = listener_is_open(&tls_ports[1]);
    listener *fresh = &tls_ports[!old];
    if (tls_settings.port && !(listener_open_tcp(fresh, (int)tls_settings.port) && listener_is_open(fresh)))
        return false;
    listener_close(&tls_ports[old]);
    open_tls_port = tls_settings.port;
    return true;
}

bool listeners_apply_tls_port(buf *problem) {
    if (!tls_apply_settings(problem)) return false;
    if (move_tls_port()) return true;
    buf_add_text(problem, "ERR Unable to listen on this port. Check server logs.");
    return false;
}

/* The values of `port` and `bind` that are listened on. */
static buf open_port, open_addresses;

static void copy_value(void *copy, const char *name, slice value) {
    (void)name;
    buf_add_slice(copy, value);
}

/* Returns whether the value differs from `*known`, which it becomes if `remember`. */
static bool has_moved(const char *name, buf *known, bool remember) {
    buf value = {0};
    config_get(slice_of(name), copy_value, &value);
    bool differs = !slice_equal(buf_slice(&value), buf_slice(known));
    buf_free(remember ? known : &value);
    if (remember) *known = value;
    return differs;
}

static void remember_address(void) {
    has_moved("port", &open_port, true);
    has_moved("bind", &open_addresses, true);
}

static bool (*move_other_port)(void);

void net_on_rebind(bool (*move)(void)) { move_other_port = move; }

/* The old sockets go first, since the new ones may overlap them. */
static bool listen_afresh(bool on_all_ports) {
    listener_close(&tcp_port);
    for (size_t i = 0; on_all_ports && i < countof(tls_ports); i++) listener_close(&tls_ports[i]);
    if (on_all_ports) open_tls_port = 0;
    if (settings.port && !(listener_open_tcp(&tcp_port, (int)settings.port) && listener_is_open(&tcp_port)))
        return false;
    return !on_all_ports || (move_tls_port() && (!move_other_port || move_other_port()));
}

bool listeners_apply_address(buf *problem) {
    bool rebinds = has_moved("bind", &open_addresses, false);
    if (!rebinds && !has_moved("port", &open_port, false)) return true;
    if (settings.cluster_enabled) {
        buf_add_text(problem, "ERR A cluster node takes a new port or address only at a restart.");
    } else if (rebinds && settings.bind_count == 0) {
        buf_add_text(problem,
                     "ERR No address means every one in Redis 5.0, and none later. For every one, give \"* -::*\".");
    } else if (listen_afresh(rebinds)) {
        remember_address();
        return true;
    } else {
        buf_add_text(problem, rebinds ? "ERR Failed to bind to specified addresses."
                                      : "ERR Unable to listen on this port. Check server logs.");
        config_override("port", buf_text(&open_port));
        config_override("bind", buf_text(&open_addresses));
        listen_afresh(rebinds);
    }
    return false;
}

bool listeners_open(void) {
    remember_address();
    if (tls_is_wanted() && !tls_configure()) {
        log_warning("Failed to configure TLS. Check logs for more info.");
        return false;
    }
    if ((settings.port && !listener_open_tcp(&tcp_port, (int)settings.port)) || !move_tls_port()) return false;
    const char *path = settings.unixsocket;
    if (path[0] && !listener_open_unix(&unix_socket, path, (unsigned)settings.unixsocketperm)) return false;
    if (listener_is_open(&tcp_port) || open_tls_port || listener_is_open(&unix_socket)) return true;
    log_warning("Configured to not listen anywhere, exiting.");
    return false;
}

void listeners_close(void) {
    listener_close(&tcp_port);
    listener_close(&unix_socket);
    for (size_t i = 0; i < countof(tls_ports); i++) listener_close(&tls_ports[i]);
    if (!settings.unixsocket[0]) return;
    log_notice("Removing the unix socket file.");
    unlink(settings.unixsocket);
}

int64_t net_main_port(void) { return settings.port ? settings.port : tls_settings.port; }
