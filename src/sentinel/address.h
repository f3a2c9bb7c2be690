/* Where a server or a Sentinel is: the host as it was given, and the IP address behind it. */
#pragma once

#include "base/slice.h"
#include "os/socket.h"

enum { SENTINEL_HOST_SIZE = 256 };

typedef struct {
    char host[SENTINEL_HOST_SIZE];
    char ip[SOCKET_IP_SIZE]; /* "" while a name has none */
    int port;
} endpoint;

/* False if the text cannot be a host. Fills in `ip` only if it is an IP address. */
bool endpoint_set(endpoint *e, slice host, int port);
bool endpoint_parse_port(slice text, int *port);

static inline bool endpoint_is_named(const endpoint *e) { return strcmp(e->host, e->ip) != 0; }
bool endpoint_equal(const endpoint *a, const endpoint *b);
/* By the text alone. */
bool endpoint_is(const endpoint *e, slice host, int64_t port);
