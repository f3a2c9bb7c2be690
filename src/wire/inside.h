/* What the files of this folder share. */
#pragma once

#include "wire/tls.h"

/* wire.c */
/* A wire on a socket, which it takes over. */
wire wire_on_socket(int fd, bool is_tcp);
/* Makes it a wire with no socket yet. */
void wire_begin(wire *w, wire_handler *ready);
/* Watches the socket for what the state and the owner need. On failure the wire is broken. */
bool wire_watch(wire *w);
/* Gives up the socket. `cause` must be a constant text. */
void wire_break(wire *w, const char *cause);
/* Calls the handler if the wire is broken, or else watches it. For when a step of the wire's own has ended. */
void wire_settle(wire *w);

/* dial.c */
/* The socket of an attempt has turned writable. */
void dial_step(wire *w);
void dial_moved(wire *w);
void dial_end(wire *w);

/* openssl/session.c, or no_tls/ */
/* These begin a handshake on a connected wire, or break it. */
void tls_accept(wire *w, certificate_demand demand);
void tls_connect(wire *w, const char *host);
unsigned tls_handshake_needs(const wire *w);
void tls_handshake_step(wire *w);
void tls_moved(wire *w);
void tls_end(wire *w);
ssize_t tls_read(wire *w, char *into, size_t room);
ssize_t tls_write(wire *w, slice bytes);
bool tls_holds_input(const wire *w);
/* Sees to it that the handler hears of such input. False, with errno set, if it cannot. */
bool tls_watch(wire *w);
void tls_call_handler(wire *w, unsigned events);
