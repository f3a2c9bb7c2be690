/* Outgoing connections. */
#pragma once

#include "wire/wire.h"

typedef struct {
    const char *host; /* a name or an address */
    int port;
    const char *source; /* the address to leave from, or NULL. If it cannot reach the host, the kernel chooses */
    bool tls;           /* the peer's certificate must come from an authority of the settings */
} wire_target;

/* Where links to other servers leave from: `bind-source-addr`, or as in 5.0 the first address of `bind`. May be NULL.
 */
const char *wire_usual_source(void);

/* Starts to connect, and waits for nothing. The lookup, each of the host's addresses in turn and any handshake happen
 * behind WIRE_LATER, so the owner just wants LOOP_WRITE, and gives up when it likes. If they fail, the handler is
 * called once, whatever it wants, and reads and writes fail. False if it failed at once: see wire_error. */
bool wire_connect(wire *w, const wire_target *to, wire_handler *ready);

/* The same for a wire that is used with wire_await alone. Looking up a name blocks. */
bool wire_connect_blocking(wire *w, const wire_target *to);
