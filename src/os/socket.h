/* Non-blocking, close-on-exec sockets. A function that fails returns -1 and describes the cause in `problem`. */
#pragma once

#include "base/compiler.h"

enum { SOCKET_IP_SIZE = 46 };

typedef struct {
    int code;       /* errno */
    char text[160]; /* as in "bind: Address already in use" */
} socket_problem;

/* `address` is numeric or a host name; one with a colon is IPv6. */
int socket_listen_tcp(const char *address, int port, int backlog, socket_problem *problem);
/* The socket has `mode` (0 for the umask's default) from the moment that it exists. */
int socket_listen_unix(const char *path, unsigned mode, int backlog, socket_problem *problem);

/* Starts to connect, from `source` if that is not NULL and can be used. The socket turns writable when the attempt
 * ends; socket_pending_error then gives 0 or the errno. Looking up a host name blocks. */
int socket_connect(const char *host, int port, const char *source, socket_problem *problem);
int socket_pending_error(int fd);

void socket_set_nodelay(int fd, bool on);
void socket_set_keepalive(int fd, int seconds);

typedef struct {
    char ip[SOCKET_IP_SIZE]; /* "" for a Unix socket, "?" if unknown */
    int port;
} socket_address;

socket_address socket_peer(int fd);
bool socket_address_is_local(const socket_address *address);
