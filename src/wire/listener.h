/* Listening for connections. */
#pragma once

#include "config/settings.h"
#include "os/timer.h"
#include "wire/wire.h"

typedef struct listener listener;

typedef struct {
    loop_watch watch;
    listener *owner;
} listening_socket;

/* One port on every address of `bind`, or one Unix socket. The owner fills in the first fields, and zeroes the rest. */
struct listener {
    /* It must take the connection with wire_move, or end it with wire_refuse or wire_close. */
    void (*accepted)(listener *l, wire *w);
    /* The same for one that came when the process had no descriptors left, which it must end. May be NULL. Under
     * TLS there is no room for a handshake, so the wire is closed already. */
    void (*overflowed)(listener *l, wire *w);
    bool tls;
    bool for_clients; /* under TLS, `tls-auth-clients` applies. Others must always show a certificate */

    bool is_unix;
    timer rest;
    size_t count;
    listening_socket sockets[MAX_BIND_ADDRESSES];
};

/* On failure these log the cause and leave the listener closed. An address that this machine lacks is skipped, so
 * success may leave it closed too. */
bool listener_open_tcp(listener *l, int port);
/* The socket has `mode` (0 for the umask's default) from the moment that it exists. */
bool listener_open_unix(listener *l, const char *path, unsigned mode);
void listener_close(listener *l);

/* The first address of `bind` that was listened on, in numbers. NULL if there is none, or it is a wildcard. */
const char *listener_first_address(void);

static inline bool listener_is_open(const listener *l) { return l->count > 0; }
