/* The life of a connection, and the end of each turn of the loop. */
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/access_log.h"
#include "exec/exec.h"
#include "exec/pause.h"
#include "net/connection.h"
#include "wire/tls.h"

enum { LEAST_PER_TICK = 8 };

net_counters net_stats;

static chain attended, resumable, postponed, rounds;
static chain holding;             /* connections with output that waits for its mark */
static commit_mark holding_since; /* mark_safe when they were last looked at */
static unsigned postponed_by;     /* the pauses that `postponed` waits for */

void connection_flush_later(connection *conn) {
    if (!chain_is_linked(&conn->in_attended)) chain_append(&attended, &conn->in_attended);
}

void connection_resume_later(connection *conn) {
    chain_remove(&conn->in_resumable);
    chain_append(&postponed, &conn->in_resumable);
    postponed_by |= gates_closed & GATES_THAT_POSTPONE;
}

static void resume_soon(connection *conn) {
    if (connection_input_size(conn) && !chain_is_linked(&conn->in_resumable)) {
        chain_append(&resumable, &conn->in_resumable);
    }
}

void connection_drop(connection *conn, const char *before, const char *after) {
    client *c = &conn->client;
    buf address = {0};
    client_format_address(c, &address);
    log_warning("%s id=%llu addr=%s name=%s%s", before, (unsigned long long)c->id, buf_text(&address),
                c->name ? c->name : "", after);
    buf_free(&address);
    client_close(c);
}

static void attend(client *c) {
    connection *conn = connection_of(c);
    connection_flush_later(conn);
    output_enforce_limit(conn);
    if (!c->waiting) resume_soon(conn);
}

static client_link_state describe(const client *c) {
    const connection *conn = connection_of(c);
    unsigned wants = wire_wants(&conn->wire);
    if (conn->lease) wants = (input_is_backed_up(conn) ? 0 : LOOP_READ) | (conn->unsent.len ? LOOP_WRITE : 0);
    return (client_link_state){.fd = wire_descriptor(&conn->wire),
                               .peer = conn->peer,
                               .tls = wire_is_secure(&conn->wire),
                               .input_size = connection_input_size(conn),
                               .input_free = conn->input.cap - conn->input.len,
                               .output_size = connection_own_output(conn),
                               .output_memory = conn->unsent.cap + c->reply.out.cap,
                               .io_thread = conn->lease ? lease_thread_number(conn->lease) : 0,
                               .reading = (wants & LOOP_READ) != 0,
                               .writing = (wants & LOOP_WRITE) != 0};
}

static socket_address local_address(const client *c) { return wire_local(&connection_of(c)->wire); }

static COLD void log_in_by_certificate(connection *conn) {
    conn->handshaking = false;
    buf name = {0};
    if (tls_settings.names_user && tls_peer_name(&conn->wire, &name)) {
        acl_user *user = users_find(&acl_users, buf_slice(&name));
        if (user && user->enabled) {
            client_log_in(&conn->client, user);
        } else {
            access_log_add(&conn->client, DENIED_CERTIFICATE, SLICE(""), buf_slice(&name));
        }
    }
    buf_free(&name);
}

static void wire_ready(wire *w, unsigned events) {
    connection *conn = container_of(w, connection, wire);
    if (unlikely(conn->handshaking)) log_in_by_certificate(conn);
    if (events & LOOP_WRITE) connection_flush_later(conn);
    if (events & LOOP_READ) input_read(conn);
}

static void watch(connection *conn, unsigned events) {
    if (conn->lease) {
        lease_ask(conn->lease, (events & LOOP_READ) != 0, slice_from(buf_slice(&conn->unsent), conn->unsent_at));
        return;
    }
    if (likely(wire_want(&conn->wire, events))) return;
    log_warning("Error registering fd event for the new client: %s", wire_error(&conn->wire));
    client_close(&conn->client);
}

wire *net_wire_of(client *c) {
    lending_recall(connection_of(c));
    return &connection_of(c)->wire;
}

void net_send_now(client *c) { output_send(connection_of(c)); }

client *net_adopt(wire *w, uint32_t flags, slice unread) {
    static const client_transport transport = {attend, describe, local_address, net_wire_of};
    connection *conn = mem_zalloc(sizeof *conn);
    client_init(&conn->client, &transport, flags);
    wire_move(&conn->wire, w, wire_ready);
    conn->peer = wire_peer(&conn->wire);
    conn->handshaking = !wire_is_connected(&conn->wire);
    if (!(flags & CLIENT_UNIX_SOCKET)) wire_set_keepalive(&conn->wire, (int)settings.tcp_keepalive);
    /* The caller has yet to attach what must hear of a closing, so a failure is left for `flush` to meet again. */
    if (!wire_want(&conn->wire, LOOP_READ)) connection_flush_later(conn);
    chain_append(&rounds, &conn->in_rounds);
    output_enforce_limit(conn);
    if (unread.len) buf_add_slice(&conn->input, unread);
    resume_soon(conn);
    return &conn->client;
}

static void free_connection(connection *conn) {
    lending_recall(conn);
    mem_free(conn->kept_arrival);
    client_destroy(&conn->client);
    wire_close(&conn->wire);
    chain_remove(&conn->in_attended);
    chain_remove(&conn->in_resumable);
    chain_remove(&conn->in_rounds);
    chain_remove(&conn->in_holding);
    buf_free(&conn->seals);
    buf_free(&conn->input);
    buf_free(&conn->unsent);
    mem_free(conn);
}

static void flush(connection *conn) {
    client *c = &conn->client;
    if (unlikely(conn->input_ended) && !conn->throttled) c->flags |= CLIENT_CLOSE_AFTER_REPLY;
    if (lending_is_on || conn->lease) lending_place(conn);
    /* It must run before the next read, which may find the end and close the connection. */
    bool has_new_input = conn->kept_arrival != NULL;
    if (unlikely(has_new_input)) input_store_kept(conn);
    bool all_sent = output_send(conn);
    bool holds_some = conn->seals.len > 0 || (c->flags & CLIENT_HELD);
    if (unlikely(holds_some) && !chain_is_linked(&conn->in_holding)) {
        holding_since = mark_safe;
        chain_append(&holding, &conn->in_holding);
    }
    if (all_sent && !holds_some) conn->over_soft_limit_since = 0;
    if (all_sent && !holds_some && (c->flags & CLIENT_CLOSE_AFTER_REPLY)) client_close(c);
    if (c->flags & CLIENT_CLOSING) return;
    bool wants_input = !has_new_input && !conn->input_ended && !input_is_backed_up(conn);
    watch(conn, (wants_input ? LOOP_READ : 0) | (all_sent ? 0 : LOOP_WRITE));
    if (unlikely(has_new_input || (conn->throttled && !input_is_throttled(conn)))) resume_soon(conn);
}

static bool postponed_may_go_on(void) {
    return unlikely(!chain_is_empty(&postponed)) && !exec_is_yielding() &&
           (!(gates_closed & GATES_THAT_POSTPONE) || (postponed_by & ~gates_closed));
}

static int64_t resume_waiting_input(void) {
    if (postponed_may_go_on()) {
        postponed_by = 0;
        for (chain *link; (link = chain_pop(&postponed));) chain_append(&resumable, link);
    }
    for (chain *link; (link = chain_pop(&resumable));) input_resume(container_of(link, connection, in_resumable));
    return NEVER;
}

static void attend_to_holders(void) {
    holding_since = mark_safe;
    for (chain *link; (link = chain_pop(&holding));) connection_flush_later(container_of(link, connection, in_holding));
}

static bool flush_attended(void) {
    if (unlikely(!chain_is_empty(&holding)) && holding_since != mark_safe) attend_to_holders();
    chain deferred = {0};
    for (chain *link; (link = chain_pop(&attended));) {
        connection *conn = container_of(link, connection, in_attended);
        bool closing = (conn->client.flags & CLIENT_CLOSING) != 0;
        if (unlikely(conn->reading_now || (closing && exec_is_yielding()))) {
            chain_append(&deferred, link);
        } else if (unlikely(closing)) {
            free_connection(conn);
        } else {
            flush(conn);
        }
    }
    for (chain *link; (link = chain_pop(&deferred));) chain_append(&attended, link);
    lending_end_turn();
    return !chain_is_empty(&resumable) || postponed_may_go_on();
}

static void inspect(connection *conn) {
    client *c = &conn->client;
    int64_t idle_ms = clock_now() - c->active_at;
    bool may_idle = (c->flags & (CLIENT_REPLICA | CLIENT_MASTER | CLIENT_BLOCKED | CLIENT_MONITOR | CLIENT_HELD)) ||
                    c->subscriptions;
    bool kept_waiting = pause_is_on() || chain_is_linked(&conn->in_resumable) || conn->seals.len;
    if (settings.timeout && idle_ms / 1000 >= settings.timeout && !may_idle && !kept_waiting) {
        log_verbose("Closing idle client");
        client_close(c);
    }
    output_enforce_limit(conn);
    output_trim(conn);
}

/* Enforces `timeout` and the soft output limits on a share of the connections. */
static void inspect_some(void) {
    size_t share = max_size(client_count() / (size_t)max_i64(settings.hz, 1) + 1, LEAST_PER_TICK);
    for (share = min_size(share, client_count()); share > 0; share--) {
        chain *link = chain_pop(&rounds);
        chain_append(&rounds, link);
        inspect(container_of(link, connection, in_rounds));
    }
}

static bool start(void) {
    if (!listeners_open()) return false;
    lending_start();
    return true;
}

static void tick(void) {
    inspect_some();
    lending_review();
}

static void stop(void) {
    lending_stop();
    listeners_close();
}

const feature net_feature = {
    .settings = tls_setting_rows,
    SETTING_HOOKS({"tls-port", listeners_apply_tls_port}, {"port", listeners_apply_address},
                  {"bind", listeners_apply_address}),
    INFO_PARTS(LATER_INFO_PART("Server", lending_add_server_info), LATER_INFO_PART("Threads", lending_add_threads),
               LATER_INFO_PART("Stats", lending_add_stats)),
    .setup = lending_setup,
    .start = start,
    .tick = tick,
    .end_turn = resume_waiting_input,
    .flush = flush_attended,
    .stop = stop,
    .reset_stats = lending_reset_stats,
};
