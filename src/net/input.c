/* Reading requests and running them. Requests are parsed a batch ahead, so that their keys can be prefetched. */
#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/client_budget.h"
#include "exec/exec.h"
#include "exec/multi.h"
#include "exec/pause.h"
#include "net/connection.h"
#include "net/lookahead.h"

enum {
    CARRY_MAX = 16 * 1024, /* an unfinished request up to this size is finished in the shared buffer */
    BATCH_MAX = 32,
    KEPT_ARGS = 16 * 1024,
    UNREAD_OUTPUT_MAX = 16 << 20,
    GUEST_OUTPUT_MAX = 16 * 1024,
    GUEST_INPUT_MAX = 2 * REQUEST_MAX_LINE,
    LEAST_TOTAL_INPUT = 1 << 30
};

/* Memory that lasts for one read. A command that yields keeps its own, so there is one for each depth. */
typedef struct workspace {
    struct workspace *inner;
    bool in_use;
    request_args args;
    const slice *words; /* those of the batch: in `args`, or in an arrival */
    struct {
        const arrived_request *next;
        const slice *words;
        size_t left;
    } ready; /* requests that an I/O thread has parsed, from the start of the input on */
    parsed_request batch[BATCH_MAX];
    size_t batch_keys;
    char bytes[CARRY_MAX + READ_SIZE];
} workspace;

static workspace *take_workspace(void) {
    static workspace outermost;
    workspace *w = &outermost;
    for (; w->in_use; w = w->inner) {
        if (!w->inner) w->inner = mem_zalloc(sizeof *w);
    }
    w->in_use = true;
    return w;
}

static void return_workspace(workspace *w) {
    if (unlikely(w->args.capacity > KEPT_ARGS)) request_args_free(&w->args);
    w->in_use = false;
}

/* Requests wait unrun in place of their replies, for as long as they are the smaller. So a client that sends a whole
 * pipeline before it reads is never stuck, and it takes no more than about twice what it has sent. An output limit that
 * the operator has set is left to do its work. */
static COLD bool has_too_much_unread(const connection *conn, size_t output) {
    const output_limit *limit = &settings.client_output_buffer_limit[client_class_of(&conn->client)];
    size_t input = connection_input_size(conn);
    return output > (size_t)max_i64(limit->hard_bytes, limit->soft_bytes) && input < output &&
           input < (size_t)settings.client_query_buffer_limit / 2;
}

bool input_is_throttled(const connection *conn) {
    size_t output = connection_own_output(conn);
    if (likely(output <= GUEST_OUTPUT_MAX)) return false;
    return client_must_authenticate(&conn->client) || (output > UNREAD_OUTPUT_MAX && has_too_much_unread(conn, output));
}

bool input_is_backed_up(const connection *conn) {
    if (likely(!client_must_authenticate(&conn->client))) return false;
    return conn->throttled || (connection_input_size(conn) > GUEST_INPUT_MAX && conn->progress.args_left == 0);
}

/* Notes that the client must be resumed when it has read enough. */
ALWAYS_INLINE bool must_read_first(connection *conn) { return conn->throttled = input_is_throttled(conn); }

ALWAYS_INLINE bool may_run(connection *conn) {
    const client *c = &conn->client;
    if (unlikely(c->flags & (CLIENT_BLOCKED | CLIENT_CLOSING | CLIENT_CLOSE_AFTER_REPLY))) return false;
    if (unlikely(c->reply.overflowed)) return false;
    bool paused = pause_holds_everything() && !(c->flags & CLIENT_REPLICA);
    if (likely(!paused && !((c->flags & CLIENT_MASTER) && exec_is_yielding()))) return true;
    connection_resume_later(conn);
    return false;
}

static COLD void refuse_malformed(connection *conn, const char *cause) {
    client *c = &conn->client;
    if (c->flags & (CLIENT_MASTER | CLIENT_REPLICA)) {
        log_warning("Protocol error on a replication link: %s", cause);
        client_close(c);
        return;
    }
    log_verbose("Protocol error (%s) from client: id=%llu", cause, (unsigned long long)c->id);
    reply_errorf(&c->reply, "ERR Protocol error: %s", cause);
    c->flags |= CLIENT_CLOSE_AFTER_REPLY;
}

static request_limits limits_of(const client *c) {
    if (unlikely(c->flags & CLIENT_MASTER)) return (request_limits){INT32_MAX, REQUEST_MAX_BULK, false};
    size_t max_bulk = min_size((size_t)settings.proto_max_bulk_len, REQUEST_MAX_BULK);
    return (request_limits){REQUEST_MAX_ARGS, max_bulk, client_must_authenticate(c)};
}

ALWAYS_INLINE void look_up(const client *c, workspace *w, parsed_request *p) {
    p->command = likely(p->argc) ? exec_find_command(c, w->words + p->first_arg, p->argc) : NULL;
    w->batch_keys += lookahead_add(c->db, w->words, p, p == w->batch);
}

static size_t take_ready_batch(const client *c, workspace *w) {
    size_t count = min_size(w->ready.left, BATCH_MAX), words = 0;
    w->words = w->ready.words;
    for (parsed_request *p = w->batch; p < w->batch + count; p++) {
        arrived_request next = *w->ready.next++;
        *p = (parsed_request){.first_arg = words, .argc = next.argc, .size = next.size, .well_formed = true};
        look_up(c, w, p);
        words += next.argc;
    }
    w->ready.words += words;
    w->ready.left -= count;
    return count;
}

/* Returns how many requests it parsed. A malformed one is refused only once those before it have run. */
static size_t parse_batch(connection *conn, workspace *w, slice input) {
    const client *c = &conn->client;
    request_limits limits = limits_of(c);
    w->batch_keys = 0;
    if (w->ready.left) {
        /* The thread knew nothing of this client's limits. */
        if (!limits.unauthenticated && limits.max_bulk >= READ_SIZE) return take_ready_batch(c, w);
        w->ready.left = 0;
    }
    size_t count = 0, most = limits.unauthenticated ? 1 : BATCH_MAX;
    w->args.count = 0;
    while (count < most && input.len) {
        parsed_request *p = &w->batch[count];
        p->first_arg = w->args.count;
        request_status status = request_parse(input, &limits, &conn->progress, &w->args, &p->size);
        w->words = w->args.items;
        if (unlikely(status >= REQUEST_INCOMPLETE)) {
            if (count > 0) conn->progress = (request_progress){0};
            if (count == 0 && status == REQUEST_MALFORMED) refuse_malformed(conn, w->args.error);
            break;
        }
        p->argc = w->args.count - p->first_arg;
        p->well_formed = status == REQUEST_ARRAY;
        look_up(c, w, p);
        input = slice_from(input, p->size);
        count++;
        if (unlikely(status == REQUEST_INLINE)) break;
    }
    return count;
}

/* On a replication link, replies would be taken for commands. */
static NOINLINE bool run_unanswered(client *c, const request *r, slice bytes) {
    size_t reply_start = c->reply.out.len;
    if (r->argc && exec_request(c, r) == POSTPONED) return false;
    slice answer = slice_from(buf_slice(&c->reply.out), min_size(reply_start, c->reply.out.len));
    reply_truncate(&c->reply, reply_start);
    if (c->attachment && c->attachment->handled) c->attachment->handled(c, bytes, answer);
    return true;
}

/* False if the request has to wait for the end of a pause. */
ALWAYS_INLINE bool run_parsed(client *c, const workspace *w, const parsed_request *p, const char *bytes) {
    request r = {w->words + p->first_arg, p->argc, {bytes, p->well_formed ? p->size : 0}, p->command};
    if (p->hashed) db_hint_hash(r.argv[1], p->key_hash);
    if (unlikely(c->flags & (CLIENT_MASTER | CLIENT_REPLICA))) return run_unanswered(c, &r, (slice){bytes, p->size});
    return unlikely(!r.argc) || exec_request(c, &r) != POSTPONED;
}

/* Runs what it can of `input` and returns how many bytes that was. */
static size_t run_requests(connection *conn, workspace *w, slice input) {
    client *c = &conn->client;
    size_t used = 0;
    bool may_go_on = true;
    conn->reading_now = true;
    conn->throttled = false;
    while (may_go_on && used < input.len && may_run(conn) && !must_read_first(conn)) {
        size_t count = parse_batch(conn, w, slice_from(input, used));
        if (count == 0) break;
        lookahead ahead = {.words = w->words, .requests = w->batch, .count = count};
        lookahead_begin(&ahead, c->db, w->batch_keys);
        exec_begin_batch();
        size_t ran = 0;
        do {
            lookahead_advance(&ahead, c->db, ran);
            may_go_on = run_parsed(c, w, &w->batch[ran], input.ptr + used);
            if (unlikely(!may_go_on)) break;
            used += w->batch[ran].size;
        } while (++ran < count && may_run(conn) &&
                 (likely(c->reply.out.len <= UNREAD_OUTPUT_MAX) || !must_read_first(conn)));
        db_forget_hash();
        if (unlikely(ran < count)) w->ready.left = 0;
    }
    conn->reading_now = false;
    if (unlikely(!may_go_on)) connection_resume_later(conn);
    c->active_at = clock_now();
    output_enforce_limit(conn);
    connection_flush_later(conn);
    return used;
}

/* As in 5.0, arguments that have wholly arrived do not count against the limit. They have a wider one. */
static bool input_fits(connection *conn, size_t size) {
    const client *c = &conn->client;
    size_t limit = (size_t)settings.client_query_buffer_limit;
    if (likely(size - conn->progress.checked <= limit &&
               size + multi_queued_bytes(c) <= max_size(limit, LEAST_TOTAL_INPUT))) {
        return true;
    }
    if (c->flags & CLIENT_MASTER) return true;
    net_stats.input_limit_closings++;
    connection_drop(conn, "Closing client that reached max query buffer length:", "");
    return false;
}

static void run_buffered(connection *conn, workspace *w) {
    conn->input_at += run_requests(conn, w, slice_from(buf_slice(&conn->input), conn->input_at));
    if (conn->input_at == conn->input.len) {
        buf_free(&conn->input);
        conn->input_at = 0;
    } else if (conn->input_at > conn->input.len / 2) {
        buf_drop_front(&conn->input, conn->input_at);
        conn->input_at = 0;
    }
}

void input_resume(connection *conn) {
    if (conn->reading_now) return;
    workspace *w = take_workspace();
    run_buffered(conn, w);
    return_workspace(w);
}

ALWAYS_INLINE void count_received(client *c, size_t size) {
    net_stats.input_bytes += size;
    c->bytes_received += size;
    c->reads++;
    net_stats.reads++;
}

void input_end(connection *conn, ssize_t outcome) {
    client *c = &conn->client;
    if (outcome == WIRE_ENDED) log_verbose("Client closed connection");
    if (outcome == WIRE_FAILED) log_verbose("Reading from client: %s", wire_error(&conn->wire));
    /* One that has only finished sending still gets the replies that it is owed. */
    if (outcome == WIRE_ENDED && !conn->input_ended && !c->attachment && !c->waiting && connection_own_output(conn)) {
        conn->input_ended = true;
        connection_flush_later(conn);
    } else {
        client_close(c);
    }
}

/* Returns 0 if nothing came, for whatever reason. */
static size_t receive(connection *conn, char *into, size_t room) {
    ssize_t got = wire_read(&conn->wire, into, room);
    if (likely(got > 0)) {
        count_received(&conn->client, (size_t)got);
        return (size_t)got;
    }
    if (got != WIRE_LATER) input_end(conn, got);
    return 0;
}

static void read_into_workspace(connection *conn, workspace *w) {
    size_t carried = connection_input_size(conn);
    size_t got = receive(conn, w->bytes + carried, READ_SIZE);
    if (got == 0 || !input_fits(conn, carried + got)) return;
    if (carried) memcpy(w->bytes, conn->input.data + conn->input_at, carried);
    conn->input.len = conn->input_at = 0;
    slice input = {w->bytes, carried + got};
    slice rest = slice_from(input, run_requests(conn, w, input));
    if (rest.len) {
        buf_add_slice(&conn->input, rest);
    } else if (conn->input.data) {
        buf_free(&conn->input);
    }
}

/* The buffer grows with what arrives, never with what a request claims. */
static bool make_room(connection *conn, size_t size) {
    if (buf_try_grow(&conn->input, size)) return true;
    connection_drop(conn, "Client", " sent a request that there is no memory for");
    return false;
}

static void read_into_own_buffer(connection *conn, workspace *w) {
    buf *input = &conn->input;
    if (!make_room(conn, READ_SIZE)) return;
    /* One read must not carry whole requests past the limit before they have had a chance to run. */
    size_t most = max_size((size_t)settings.client_query_buffer_limit / 4, READ_SIZE);
    size_t got = receive(conn, input->data + input->len, min_size(input->cap - input->len - 1, most));
    input->len += got;
    client_budget_review(&conn->client);
    if (got && input_fits(conn, connection_input_size(conn))) run_buffered(conn, w);
}

void input_read(connection *conn) {
    if (conn->reading_now || (conn->client.flags & CLIENT_CLOSING)) return;
    workspace *w = take_workspace();
    if (likely(connection_input_size(conn) <= CARRY_MAX)) {
        read_into_workspace(conn, w);
    } else {
        read_into_own_buffer(conn, w);
    }
    return_workspace(w);
}

static bool store(connection *conn, slice bytes) {
    count_received(&conn->client, bytes.len);
    if (!make_room(conn, bytes.len)) return false;
    buf_add_slice(&conn->input, bytes);
    client_budget_review(&conn->client);
    return input_fits(conn, connection_input_size(conn));
}

void input_store_kept(connection *conn) {
    store(conn, conn->kept_arrival->bytes);
    mem_free(conn->kept_arrival);
    conn->kept_arrival = NULL;
}

static void run_arrival(connection *conn, const arrival *input) {
    count_received(&conn->client, input->bytes.len);
    if (!input_fits(conn, input->bytes.len)) return;
    workspace *w = take_workspace();
    w->ready.next = input->requests;
    w->ready.words = input->words;
    w->ready.left = input->request_count;
    slice rest = slice_from(input->bytes, run_requests(conn, w, input->bytes));
    w->ready.left = 0;
    return_workspace(w);
    if (rest.len) buf_add_slice(&conn->input, rest);
}

void input_take(connection *conn, arrival *input) {
    if (unlikely(conn->reading_now || (conn->client.flags & CLIENT_CLOSING))) {
        conn->kept_arrival = input;
        return;
    }
    if (likely(!connection_input_size(conn))) {
        run_arrival(conn, input);
    } else if (store(conn, input->bytes)) {
        input_resume(conn);
    }
    mem_free(input);
}
