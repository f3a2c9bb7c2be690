/* A connection, shared by the files of this folder. */
#pragma once

#include "client/mark.h"
#include "net/io_threads.h"
#include "net/net.h"
#include "resp/request.h"

typedef struct {
    client client;
    wire wire;
    lease *lease;          /* while an I/O thread has the wire */
    arrival *kept_arrival; /* it follows `input`, which was in use when it came */

    buf input; /* what has been read but not run, from `input_at` on */
    size_t input_at;
    request_progress progress;
    bool input_ended, reading_now;
    bool handshaking;
    bool throttled;                 /* it has requests that wait until it has read more replies */
    uint32_t over_soft_limit_since; /* Unix seconds, or 0 */

    /* Output that is safe, and that the socket would not take or an I/O thread is sending. New replies collect in the
     * client's own buffer meanwhile. */
    buf unsent;
    size_t unsent_at;
    /* While replies wait for their marks: an output_seal for each turn that has added to them, oldest first. */
    buf seals;

    chain in_attended, in_resumable, in_rounds, in_holding;
    socket_address peer;
    uint32_t largest_output; /* since the last output_trim */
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

/* lending.c */
extern bool lending_is_on;
void lending_setup(void);
void lending_start(void);
void lending_review(void);
void lending_end_turn(void);
void lending_stop(void);
/* Gives the wire to an I/O thread, or takes it back, as suits the connection now. */
void lending_place(connection *conn);
/* Takes it back, if it is lent, until the connection's next flush. */
void lending_recall(connection *conn);
void lending_add_server_info(buf *out);
void lending_add_stats(buf *out);
void lending_add_threads(buf *out);
void lending_reset_stats(void);

/* input.c */
void input_read(connection *conn);
void input_resume(connection *conn);
/* Runs and frees what an I/O thread has read. */
void input_take(connection *conn, arrival *input);
/* Moves `kept_arrival` to the end of `input`. */
void input_store_kept(connection *conn);
/* A read has given WIRE_ENDED or WIRE_FAILED. */
void input_end(connection *conn, ssize_t outcome);
/* Whether a client must take some of its replies before it gets more. */
bool input_is_throttled(const connection *conn);
/* Whether a client that has not authenticated has so many requests waiting that no more should be read. */
bool input_is_backed_up(const connection *conn);

/* output.c */
/* Sends what is safe, as far as the socket takes it. Returns true if none of that is left. A wire that is lent takes
 * nothing here, which leaves what is safe in `unsent`. */
bool output_send(connection *conn);
/* The same for `unsent` alone. */
bool output_send_unsent(connection *conn);
/* An I/O thread has sent so much of `unsent`. */
void output_note_sent(connection *conn, size_t size);
/* A write has given WIRE_FAILED. */
void output_fail(connection *conn);
/* Gives back the room for replies that has gone unused since the last call. */
void output_trim(connection *conn);
/* Closes the connection if it has passed its output limit, and tells its reply sink the hard one. */
void output_enforce_limit(connection *conn);
