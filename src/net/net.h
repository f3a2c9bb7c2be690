/* Connections: listening, reading requests in batches, and sending replies once their effects are safe. */
#pragma once

#include "client/client.h"
#include "exec/feature.h"
#include "wire/wire.h"

typedef struct {
    uint64_t connections, rejected_connections, input_bytes, output_bytes;
    uint64_t reads, writes, input_limit_closings, output_limit_closings, reply_room_trims;
} net_counters;

extern net_counters net_stats;
extern const feature net_feature;

/* The port that names this server: the plain one, or if that is off, the TLS one. */
int64_t net_main_port(void);
/* Whether protected mode turns away the peer of this socket. */
bool net_protected_mode_refuses(int fd);
/* For a port of another feature. `move` listens on what `bind` now says; if it cannot, CONFIG SET is undone. */
void net_on_rebind(bool (*move)(void));

/* Makes a client of a connection, which it takes over. `unread` is input already received; it is handled after the
 * caller has returned to the loop. If the kernel has no room to watch it, the client is closed at the end of the turn.
 */
client *net_adopt(wire *w, uint32_t flags, slice unread);
/* A connection's wire, for its options and its addresses. */
wire *net_wire_of(client *c);
/* Sends what the connection takes at once, without waiting for the end of the turn. */
void net_send_now(client *c);
