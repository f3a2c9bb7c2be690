/* Sending replies and feeds, and the limits on what may wait to be sent. */
#include "base/clock.h"
#include "base/log.h"
#include "exec/client_budget.h"
#include "exec/housekeeping.h"
#include "net/connection.h"

enum { FEED_PER_TURN = 1 << 20, IDLE_MS = 2000, MANY_CLIENTS = 1000 };
enum { KEPT_AT_MOST = 4 << 20, KEPT_WHILE_ACTIVE = 32 * 1024, KEPT_WHILE_IDLE = 1024 };

/* Room for the next replies saves allocations, but when memory is full it would be paid for in keys. Among many
 * clients a small buffer has left the processor's cache before its next use, and the allocator has a warm one. */
static void empty_for_reuse(buf *out) {
    if (client_count() >= MANY_CLIENTS && out->cap <= KEPT_WHILE_IDLE) buf_free(out);
    buf_reset(out, out->cap > KEPT_WHILE_ACTIVE && housekeeping_memory_is_full() ? KEPT_WHILE_ACTIVE : KEPT_AT_MOST);
}

void output_trim(connection *conn) {
    client *c = &conn->client;
    size_t needed = max_size(4 * (size_t)conn->largest_output, KEPT_WHILE_ACTIVE);
    size_t room = c->reply.out.cap;
    if (c->reply.out.len == 0)
        buf_reset(&c->reply.out, clock_now() - c->active_at > IDLE_MS ? KEPT_WHILE_IDLE : needed);
    net_stats.reply_room_trims += c->reply.out.cap < room;
    conn->largest_output = 0;
}

ALWAYS_INLINE void count_sent(connection *conn, size_t size) {
    net_stats.output_bytes += size;
    conn->client.bytes_sent += size;
    net_stats.writes++;
    /* A silent master must time out, whatever we send it. */
    if (!(conn->client.flags & CLIENT_MASTER)) conn->client.active_at = clock_now();
}

void output_fail(connection *conn) {
    log_verbose("Error writing to client: %s", wire_error(&conn->wire));
    client_close(&conn->client);
}

/* Returns how much the socket took. */
static size_t transmit(connection *conn, slice bytes) {
    if (conn->lease) return 0;
    ssize_t sent = wire_write(&conn->wire, bytes);
    if (likely(sent > 0)) {
        count_sent(conn, (size_t)sent);
        return (size_t)sent;
    }
    if (sent == WIRE_FAILED) output_fail(conn);
    return 0;
}

/* Returns whether that was the last of it. */
static bool advance_unsent(connection *conn, size_t size) {
    conn->unsent_at += size;
    if (conn->unsent_at < conn->unsent.len) return false;
    buf *out = &conn->client.reply.out;
    if (!out->data) {
        *out = conn->unsent;
        conn->unsent = (buf){0};
        empty_for_reuse(out);
    }
    buf_free(&conn->unsent);
    conn->unsent_at = 0;
    return true;
}

bool output_send_unsent(connection *conn) {
    return advance_unsent(conn, transmit(conn, slice_from(buf_slice(&conn->unsent), conn->unsent_at)));
}

void output_note_sent(connection *conn, size_t size) {
    count_sent(conn, size);
    advance_unsent(conn, size);
}

static bool send_replies(connection *conn) {
    buf *out = &conn->client.reply.out;
    conn->largest_output = (uint32_t)min_size(max_size(conn->largest_output, out->len), UINT32_MAX);
    size_t sent = transmit(conn, buf_slice(out));
    if (likely(sent == out->len)) {
        empty_for_reuse(out);
        return true;
    }
    conn->unsent = *out;
    conn->unsent_at = sent;
    *out = (buf){0};
    return false;
}

/* The first `end` bytes of the client's replies may leave once `mark` is safe. */
typedef struct {
    size_t end;
    commit_mark mark;
} output_seal;

/* A client that keeps writing always has a newest reply that must wait, so each turn's replies wait for their own mark.
 */
static NOINLINE bool send_safe_replies(connection *conn) {
    buf *out = &conn->client.reply.out;
    output_seal *seals = (output_seal *)(void *)conn->seals.data;
    size_t count = conn->seals.len / sizeof *seals, passed = 0;
    if (count == 0 || seals[count - 1].end < out->len) {
        buf_add(&conn->seals, &(output_seal){out->len, conn->client.mark}, sizeof *seals);
        seals = (output_seal *)(void *)conn->seals.data;
        count++;
    }
    while (passed < count && seals[passed].mark <= mark_safe) passed++;
    if (passed == 0) return true;
    slice safe = {out->data, seals[passed - 1].end};
    for (size_t i = passed; i < count; i++) seals[i].end -= safe.len;
    buf_drop_front(&conn->seals, passed * sizeof *seals);
    size_t sent = transmit(conn, safe);
    if (sent < safe.len) buf_add_slice(&conn->unsent, slice_from(safe, sent));
    buf_drop_front(out, safe.len);
    return sent == safe.len;
}

static bool send_feed(connection *conn) {
    client *c = &conn->client;
    for (size_t total = 0; total < FEED_PER_TURN;) {
        slice next = c->attachment->peek(c);
        if (next.len == 0) return true;
        size_t sent = transmit(conn, next);
        if (sent) c->attachment->sent(c, sent);
        if (sent < next.len || (c->flags & CLIENT_CLOSING)) return false;
        total += sent;
    }
    return false;
}

bool output_send(connection *conn) {
    const client *c = &conn->client;
    if (unlikely(conn->unsent.len) && !output_send_unsent(conn)) return false;
    if (unlikely(c->flags & CLIENT_HELD)) return true;
    if (unlikely(c->mark > mark_safe) && c->reply.out.len) return send_safe_replies(conn);
    conn->seals.len = 0;
    if (c->reply.out.len && !send_replies(conn)) return false;
    return likely(!c->attachment) || !c->attachment->peek || send_feed(conn);
}

static bool is_over_limit(connection *conn, const output_limit *limit) {
    const client *c = &conn->client;
    size_t waiting = connection_own_output(conn);
    if (c->attachment && c->attachment->backlog) waiting += c->attachment->backlog(c);
    if (limit->hard_bytes && waiting >= (size_t)limit->hard_bytes) return true;
    if (!limit->soft_bytes || waiting < (size_t)limit->soft_bytes) {
        conn->over_soft_limit_since = 0;
        return false;
    }
    if (!conn->over_soft_limit_since) conn->over_soft_limit_since = (uint32_t)(clock_now() / 1000);
    return clock_now() / 1000 - conn->over_soft_limit_since > limit->soft_seconds;
}

void output_enforce_limit(connection *conn) {
    client *c = &conn->client;
    client_budget_review(c);
    if (c->flags & (CLIENT_CLOSING | CLIENT_MASTER)) return;
    const output_limit *limit = &settings.client_output_buffer_limit[client_class_of(c)];
    c->reply.limit = (size_t)limit->hard_bytes;
    if (unlikely(c->reply.overflowed) || ((limit->hard_bytes || limit->soft_bytes) && is_over_limit(conn, limit))) {
        net_stats.output_limit_closings++;
        connection_drop(conn, "Client", " scheduled to be closed ASAP for overcoming of output buffer limits.");
    }
}
