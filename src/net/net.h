/* Connections: listening, reading requests in batches, and sending replies once their effects are safe. */
#pragma once

#include "client/client.h"

typedef struct {
    uint64_t connections, rejected_connections, input_bytes, output_bytes;
} net_counters;

extern net_counters net_stats;

/* Opens the listening sockets. On failure it logs the cause and returns false. */
bool net_listen(void);
/* For a child process, or with `remove_socket_file` for shutdown. */
void net_close_listeners(bool remove_socket_file);

/* Makes a client of a connected, non-blocking socket that nothing else watches. `unread` is input already received;
 * it is handled after the caller has returned to the loop. */
client *net_adopt(int fd, uint32_t flags, slice unread);

/* `make_durable` writes the AOF. It is called at the end of every turn, before any output leaves. */
void net_set_barrier(void (*make_durable)(void));

/* The end of a turn of the loop: resumes clients that were waiting, passes the barrier, sends output and frees closed
 * connections. Returns true if there is more to do at once. */
bool net_finish_turn(void);

/* Enforces `timeout` and the soft output limits on a share of the connections. Call it `hz` times a second. */
void net_tick(void);
