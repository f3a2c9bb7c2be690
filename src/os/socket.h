/* Non-blocking, close-on-exec sockets. A function that fails returns -1 and describes the cause in `problem`. */
#pragma once

#include "base/compiler.h"

enum { SOCKET_IP_SIZE = 46 };

typedef struct {
    int code;          /* errno */
    char text[160];    /* as in "bind: Address already in use" */
    bool is_own_doing; /* with EADDRINUSE in a rehearsal: an earlier socket of this start would be in the way */
} socket_problem;

/* `address` is numeric or a host name; one with a colon is IPv6. */
int socket_listen_tcp(const char *address, int port, int backlog, socket_problem *problem);
/* The socket has `mode` (0 for the umask's default) from the moment that it exists. */
int socket_listen_unix(const char *path, unsigned mode, int backlog, socket_problem *problem);

enum { MOST_HOST_ADDRESSES = 8 };

typedef struct {
    size_t count;
    char ip[MOST_HOST_ADDRESSES][SOCKET_IP_SIZE];
    const char *problem; /* a constant text, if there are none */
} host_addresses;

bool socket_is_ip(const char *text);
/* IPv4 first: "localhost" often names ::1 too, where a server bound to 127.0.0.1 does not listen. It blocks, unless
 * `host` is an IP address. Any thread may call it. */
void socket_look_up(const char *host, host_addresses *found);

/* Starts to connect to an IP address, from `source` if that is not NULL and can be used. The socket turns writable when
 * the attempt ends; socket_pending_error then gives 0 or the errno. On failure it sets errno. */
int socket_connect(const char *ip, int port, const char *source);
int socket_pending_error(int fd);

void socket_set_nodelay(int fd, bool on);
void socket_set_keepalive(int fd, int seconds);
void socket_limit_delivery(int fd, int ms);

typedef struct {
    char ip[SOCKET_IP_SIZE]; /* "" for a Unix socket, "?" if unknown */
    int port;
} socket_address;

socket_address socket_peer(int fd);
socket_address socket_local(int fd);
bool socket_address_is_local(const socket_address *address);
