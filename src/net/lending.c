/* Which connections the I/O threads serve, and what becomes of their reports. */
#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/info_fields.h"
#include "net/connection.h"
#include "net/demand.h"
#include "os/cores.h"

static int64_t io_threads;

static setting rows[] = {
    {"io-threads", SETTING_NUMBER(integer, &io_threads, "1", 1, IO_THREADS_MAX), .traits = FIXED | AFTER_5_0}, {0}};

bool lending_is_on;

static size_t running;
static bool is_automatic;
static demand load;
static uint64_t writes_seen;

static void take_arrival(void *owner, arrival *input) { input_take(owner, input); }

static void note_sent(void *owner, size_t size) {
    output_note_sent(owner, size);
    connection_flush_later(owner);
}

static void note_break(void *owner, ssize_t outcome, bool in_reading) {
    connection *conn = owner;
    lending_recall(conn);
    if (conn->client.flags & CLIENT_CLOSING) return;
    if (!in_reading) {
        output_fail(conn);
    } else if (!conn->reading_now) { /* or else its next read meets the end again */
        input_end(conn, outcome);
    }
}

/* The threads' descriptors must not come out of those that `maxclients` leaves for files. */
static void allow_more_files(size_t count) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_max - limit.rlim_cur < count) return;
    limit.rlim_cur += count;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void start_threads(size_t with_main) {
    static const lease_handlers handlers = {take_arrival, note_sent, note_break};
    if (with_main == 1) return;
    allow_more_files(2 * with_main);
    running = io_threads_start(with_main - 1, &handlers);
    if (running < with_main - 1) log_warning("Could not start an I/O thread: %s", strerror(errno));
    log_notice("I/O threads beside the main one: %zu", running);
}

void lending_setup(void) { config_add_settings(rows); }

void lending_start(void) {
    is_automatic = !rows[0].in_file && !settings.sentinel_mode;
    start_threads((size_t)io_threads);
    lending_is_on = running > 0;
}

void lending_review(void) {
    if (!is_automatic) return;
    demand_review(&load, clock_now());
    if (load.is_high && !running) {
        start_threads(demand_threads_for(cores_available()));
        is_automatic = running > 0;
    }
    lending_is_on = load.is_high && running;
}

void lending_end_turn(void) {
    demand_note_turn(&load, net_stats.writes - writes_seen);
    writes_seen = net_stats.writes;
    if (running) io_threads_post();
}

/* Replication links stay with the main thread, since their feed is a buffer that all of them share. */
static bool may_be_lent(const connection *conn) {
    const client *c = &conn->client;
    return lending_is_on && !c->attachment && !conn->handshaking && !conn->input_ended &&
           !(c->flags & (CLIENT_MASTER | CLIENT_REPLICA | CLIENT_CLOSE_AFTER_REPLY)) && wire_is_connected(&conn->wire);
}

void lending_place(connection *conn) {
    if (!may_be_lent(conn)) {
        lending_recall(conn);
    } else if (!conn->lease && wire_want(&conn->wire, 0)) {
        conn->lease = lease_begin(&conn->wire, conn);
    }
}

/* Replies that were handed over count as sent in their turn, so they get their chance even if a closing follows. */
void lending_recall(connection *conn) {
    if (!conn->lease) return;
    lease_remains remains = lease_end(conn->lease);
    conn->lease = NULL;
    if (remains.input) conn->kept_arrival = remains.input;
    if (remains.sent) output_note_sent(conn, remains.sent);
    if (conn->unsent.len) output_send_unsent(conn);
    connection_flush_later(conn);
}

void lending_stop(void) {
    chain_each (link, client_list()) lending_recall(connection_of(client_in_list(link)));
}

static io_thread_counters sum_of_threads(void) {
    io_thread_counters sum = {0};
    for (size_t number = 1; number <= running; number++) {
        const io_thread_counters *one = io_thread_counters_of(number);
        sum = (io_thread_counters){sum.leases + one->leases, sum.reads + one->reads, sum.writes + one->writes};
    }
    return sum;
}

void lending_add_server_info(buf *out) { info_number(out, "io_threads_active", lending_is_on); }

void lending_add_stats(buf *out) {
    io_thread_counters sum = sum_of_threads();
    info_number(out, "io_threaded_reads_processed", sum.reads);
    info_number(out, "io_threaded_writes_processed", sum.writes);
}

void lending_add_threads(buf *out) {
    io_thread_counters sum = sum_of_threads();
    io_thread_counters own = {client_count() - min_size(sum.leases, client_count()), net_stats.reads - sum.reads,
                              net_stats.writes - sum.writes};
    for (size_t number = 0; number <= running; number++) {
        const io_thread_counters *one = number ? io_thread_counters_of(number) : &own;
        buf_printf(out, "io_thread_%zu:clients=%" PRIu64 ",reads=%" PRIu64 ",writes=%" PRIu64 "\r\n", number,
                   one->leases, one->reads, one->writes);
    }
}

void lending_reset_stats(void) {
    writes_seen = 0;
    for (size_t number = 1; number <= running; number++) {
        io_thread_counters *one = io_thread_counters_of(number);
        one->reads = one->writes = 0;
    }
}
