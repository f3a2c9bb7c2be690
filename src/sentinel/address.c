#include "sentinel/address.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "base/num.h"

/* An IPv6 address has many spellings, and addresses are compared as text. */
static void spell_ip(const char *host, char ip[SOCKET_IP_SIZE]) {
    struct in6_addr binary;
    int family = strchr(host, ':') ? AF_INET6 : AF_INET;
    if (inet_pton(family, host, &binary) != 1 || !inet_ntop(family, &binary, ip, SOCKET_IP_SIZE)) ip[0] = '\0';
}

bool endpoint_set(endpoint *e, slice host, int port) {
    if (host.len == 0 || host.len >= sizeof e->host) return false;
    for (size_t i = 0; i < host.len; i++) {
        if (!isalnum((unsigned char)host.ptr[i]) && (!host.ptr[i] || !strchr(".-_:%", host.ptr[i]))) return false;
    }
    *copy_bytes(e->host, host.ptr, host.len) = '\0';
    spell_ip(e->host, e->ip);
    if (e->ip[0]) memcpy(e->host, e->ip, sizeof e->ip);
    e->port = port;
    return true;
}

bool endpoint_parse_port(slice text, int *port) {
    uint64_t number;
    if (!num_parse_u64(text, &number) || number > UINT16_MAX) return false;
    *port = (int)number;
    return true;
}

bool endpoint_equal(const endpoint *a, const endpoint *b) {
    return a->port == b->port && ((a->ip[0] && strcmp(a->ip, b->ip) == 0) || strcasecmp(a->host, b->host) == 0);
}

bool endpoint_is(const endpoint *e, slice host, int64_t port) {
    if (e->port != port || host.len == 0) return false;
    return slice_equal(host, slice_of(e->ip)) ||
           (host.len == strlen(e->host) && strncasecmp(host.ptr, e->host, host.len) == 0);
}
