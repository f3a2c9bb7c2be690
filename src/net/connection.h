/* A connection, shared by the files of this folder. */
#pragma once

#include "client/mark.h"
#include "net/net.h"
#include "resp/request.h"

typedef struct {
    client client;
    wire wire;

    buf input; /* what has been read but not run, from `input_at` on */
    size_t input_at;
    request_progress progress;
    bool input_ended, reading_now;
    bool handshaking;
    bool throttled; /* it has requests that wait until it has read more replies */

    /* Output that the socket would not take. New replies collect in the client's own buffer meanwhile. */
    buf unsent;
    size_t unsent_at;
    /* While replies wait for their marks: an output_seal for each turn that has added to them, oldest first. */
    buf seals;
    size_t largest_output; /* since the last output_trim */
    int64_t over_soft_limit_since;

    chain in_attended, in_resumable, in_rounds, in_holding;
    socket_address peer;
} connection;

static inline connection *connection_of(const client *c) { return container_of(c, connection, client); }
static inline size_t connection_input_size(const connection *conn) { return conn->input.len - conn->input_at; }

static inline size_t connection_own_output(const connection *conn) {
    return conn->unsent.len - conn->unsent_at + conn->client.reply.out.len;
}

/* net.c */
/* Has its output sent, or its closing done, at the end of this turn. */
void connection_flush_later(connection *conn);
/* Has its input looked at again once the server is neither paused nor yielding. */
void connection_resume_later(connection *conn);
/* Logs the client's address and name between two texts, and closes it. */
void connection_drop(connection *conn, const char *before, const char *after);

/* listener.c */
/* On failure it logs the cause. */
bool listeners_open(void);
void listeners_close(void);
bool listeners_apply_tls_port(buf *problem);
/* After CONFIG SET of `port` or `bind`. */
bool listeners_apply_address(buf *problem);

/* input.c */
void input_read(connection *conn);
void input_resume(connection *conn);
/* Whether a client must take some of its replies before it gets more. */
bool input_is_throttled(const connection *conn);
/* Whether a client that has not authenticated has so many requests waiting that no more should be read. */
bool input_is_backed_up(const connection *conn);

/* output.c */
/* Sends what is safe, as far as the socket takes it. Returns true if none of that is left. */
bool output_send(connection *conn);
/* Gives back the room for replies that has gone unused since the last call. */
void output_trim(connection *conn);
/* Closes the connection if it has passed its output limit, and tells its reply sink the hard one. */
void output_enforce_limit(connection *conn);
