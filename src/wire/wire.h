/* A connection as a stream of bytes. It may be under TLS, so its owner never touches the descriptor, and relies only on
 * what is promised here:
 *
 * - Readiness is the stream's, not the socket's. While the owner wants LOOP_READ, it is called for as long as a read
 *   may give something, wherever those bytes wait. A call may also come when a read or a write then gives WIRE_LATER.
 * - What the stream must do for its own sake, such as a handshake, it does behind WIRE_LATER.
 * - After a write that took less than all, the next begins with the bytes that were left. They may have moved, and
 *   more may follow them.
 *
 * wire_read, wire_write, wire_holds_input and wire_set_problem touch nothing but their wire, so while it wants nothing,
 * any one thread at a time may call them. The rest is for the thread of the loop, which must call wire_change_wants
 * after a read that was made outside the handler. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"
#include "os/loop.h"
#include "os/socket.h"

typedef struct wire wire;
/* An error or a hang-up is reported as both kinds of readiness. The handler may close the wire and free it. */
typedef void wire_handler(wire *w, unsigned events);

typedef enum { WIRE_DOWN, WIRE_PLAIN, WIRE_SECURE, WIRE_DIALING, WIRE_HANDSHAKING } wire_state;

/* Embed one in its owner. It comes from wire/listener.h or wire/dial.h. The fields are private to this folder. */
struct wire {
    loop_watch watch;
    wire_handler *ready;
    uint8_t state, wants;
    int keepalive;
    const char *problem;
    struct dial *dial;
    struct tls_session *tls;
};

#define WIRE_CLOSED ((wire){.watch.fd = -1})

/* Whether bytes can flow, and whether they never will again. While it connects, neither holds. */
static inline bool wire_is_connected(const wire *w) { return w->state == WIRE_PLAIN || w->state == WIRE_SECURE; }
static inline bool wire_is_secure(const wire *w) { return w->state == WIRE_SECURE; }
static inline bool wire_has_failed(const wire *w) { return w->state == WIRE_DOWN; }

/* Hands a connection to a new owner, who wants nothing so far. `from` is left closed. */
void wire_move(wire *to, wire *from, wire_handler *ready);
/* The peer sees the end at once, even if a child holds the descriptor. Does nothing to a closed wire. */
void wire_close(wire *w);
/* Leaves a plain connection to a library that makes its own socket calls. Returns the socket; the wire is closed. */
int wire_give_up_socket(wire *w);
/* Closes it here without a sign to the peer, since a child goes on with the connection. */
void wire_disown(wire *w);
/* Sends a few last bytes if it can, after the handshake if there is one, and closes. It leaves nothing for the owner to
 * wait for. `why` must be a constant. */
void wire_refuse(wire *w, slice why);

enum { WIRE_LATER = 0, WIRE_ENDED = -1 /* reads only */, WIRE_FAILED = -2 };

/* Each returns a count of bytes or one of the above, and never waits. */
ssize_t wire_read(wire *w, char *into, size_t room);
ssize_t wire_write(wire *w, slice bytes);
/* Whether a read gives something, whatever the socket says. */
bool wire_holds_input(const wire *w);
/* The cause of the last failure: a constant text. */
const char *wire_error(const wire *w);
static inline void wire_set_problem(wire *w, const char *cause) { w->problem = cause; }
static inline bool wire_has_problem(const wire *w) { return w->problem != NULL; }

/* Says what the handler is to be called for. If the kernel has no room to watch the wire, it returns false, and the
 * wire has failed. */
bool wire_change_wants(wire *w, unsigned events);
static inline unsigned wire_wants(const wire *w) { return w->wants; }
static inline bool wire_want(wire *w, unsigned events) {
    return likely(events == wire_wants(w)) || wire_change_wants(w, events);
}

/* Blocks the whole server until one of `events` is ready. Returns those that are, or 0 if the time ran out. */
unsigned wire_await(wire *w, unsigned events, int64_t timeout_ms);

/* For TCP. A new wire has no delay and no keep-alive. */
void wire_set_nodelay(wire *w, bool on);
void wire_set_keepalive(wire *w, int seconds);
/* Once connected: the kernel breaks the connection rather than go on resending bytes for longer than this. */
void wire_limit_delivery(wire *w, int ms);

socket_address wire_peer(const wire *w);
socket_address wire_local(const wire *w);
/* For display. */
static inline int wire_descriptor(const wire *w) { return w->watch.fd; }
