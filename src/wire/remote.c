#include "wire/remote.h"

#include "resp/encode.h"

enum { READ_SIZE = 16 * 1024, KEPT_BYTES = 2 * READ_SIZE };

typedef struct {
    remote_answer *answer;
    void *context;
} pending_call;

static pending_call *calls_of(const remote *r) { return (pending_call *)(void *)r->calls.data; }
static size_t call_count(const remote *r) { return r->calls.len / sizeof(pending_call); }
size_t remote_pending(const remote *r) { return call_count(r) - r->answered; }

void remote_forget(remote *r, const void *context) {
    for (size_t i = r->answered; i < call_count(r); i++) {
        if (calls_of(r)[i].context == context) calls_of(r)[i].answer = NULL;
    }
}

void remote_close(remote *r) {
    if (!r->in_use) return;
    if (r->closed) *r->closed = true;
    wire_close(&r->wire);
    buf_free(&r->input);
    buf_free(&r->output);
    buf_free(&r->calls);
    *r = (remote){.lost = r->lost, .opened = r->opened, .pushed = r->pushed, .wire = r->wire};
}

static bool send_output(remote *r) {
    ssize_t sent = r->output.len ? wire_write(&r->wire, buf_slice(&r->output)) : 0;
    if (sent > 0) buf_drop_front(&r->output, (size_t)sent);
    return sent != WIRE_FAILED;
}

static bool watch(remote *r) {
    return wire_want(&r->wire, LOOP_READ | (r->output.len || !r->announced ? LOOP_WRITE : 0));
}

/* A failure is left for the loop, which reports a broken socket. */
static void finish_calls(remote *r, bool was_idle, size_t count, pending_call call) {
    for (size_t i = 0; i < count; i++) buf_add(&r->calls, &call, sizeof call);
    if (!was_idle || r->closed) return;
    send_output(r);
    watch(r);
}

void remote_call(remote *r, const slice *words, size_t count, remote_answer *answer, void *context) {
    if (!r->in_use) return;
    bool was_idle = !r->output.len;
    resp_add_command(&r->output, words, count);
    finish_calls(r, was_idle, 1, (pending_call){answer, context});
}

void remote_call_encoded(remote *r, slice commands, size_t count, remote_answer *answer, void *context) {
    if (!r->in_use) return;
    bool was_idle = !r->output.len;
    buf_add_slice(&r->output, commands);
    finish_calls(r, was_idle, count, (pending_call){answer, context});
}

/* In RESP2 only its first word tells a message from a reply. In RESP3 the reply to SUBSCRIBE is a push too. */
static bool is_message(resp_cursor reply) {
    resp_item whole = resp_next(&reply);
    if ((whole.kind != RESP_ARRAY && whole.kind != RESP_PUSH) || whole.number == 0) return false;
    resp_item first = resp_next(&reply);
    if (first.kind != RESP_STRING) return false;
    if (whole.kind == RESP_PUSH) return !slice_ends_with(first.text, SLICE("subscribe"));
    return whole.number >= 3 &&
           (slice_equal(first.text, SLICE("message")) || slice_equal(first.text, SLICE("pmessage")) ||
            slice_equal(first.text, SLICE("smessage")));
}

static bool deliver(remote *r, resp_cursor reply) {
    if (remote_pending(r) && !(r->pushed && is_message(reply))) {
        pending_call call = calls_of(r)[r->answered++];
        if (call.answer) call.answer(r, call.context, reply);
        return true;
    }
    if (!r->pushed) return false;
    r->pushed(r, reply);
    return true;
}

/* These return the cause of a failure, or NULL. Once `*closed` is set, the remote may be gone. */

static const char *deliver_all(remote *r, slice *unread, const bool *closed) {
    while (unread->len && !*closed) {
        size_t size;
        resp_status status = resp_measure(*unread, REMOTE_LONGEST_REPLY, &r->progress, &size);
        if (status == RESP_INCOMPLETE) break;
        if (status != RESP_WHOLE) return status == RESP_TOO_BIG ? "a reply is too long" : "a reply is not RESP";
        if (!deliver(r, (resp_cursor){unread->ptr})) return "a reply came unasked";
        *unread = slice_from(*unread, size);
    }
    return NULL;
}

static const char *receive(remote *r, const bool *closed) {
    ssize_t got = wire_read(&r->wire, buf_room(&r->input, READ_SIZE), READ_SIZE);
    if (got <= 0) return got == WIRE_LATER ? NULL : wire_error(&r->wire);
    r->input.len += (size_t)got;
    buf input = r->input; /* held here, so that a reply outlives a callback that closes the remote */
    r->input = (buf){0};
    slice unread = buf_slice(&input);
    const char *problem = deliver_all(r, &unread, closed);
    if (*closed) {
        buf_free(&input);
        return NULL;
    }
    buf_drop_front(&input, input.len - unread.len);
    if (!input.len) buf_reset(&input, KEPT_BYTES);
    r->input = input;
    if (r->answered) buf_drop_front(&r->calls, r->answered * sizeof(pending_call));
    r->answered = 0;
    return problem;
}

static const char *serve(remote *r, unsigned events, const bool *closed) {
    if (!r->announced && wire_is_connected(&r->wire)) {
        r->announced = true;
        if (r->opened) r->opened(r);
    }
    const char *problem = !*closed && (events & LOOP_READ) ? receive(r, closed) : NULL;
    if (*closed || problem) return problem;
    return send_output(r) && watch(r) ? NULL : wire_error(&r->wire);
}

/* Not inlined, or gcc takes the flag for a dangling pointer: it cannot see that remote_close lets go of it. */
static NOINLINE void report_closing_to(remote *r, bool *flag) { r->closed = flag; }

static void wire_ready(wire *w, unsigned events) {
    remote *r = container_of(w, remote, wire);
    bool closed = false;
    report_closing_to(r, &closed);
    const char *problem = serve(r, events, &closed);
    if (closed) return;
    r->closed = NULL;
    if (!problem) return;
    remote_close(r);
    r->lost(r, problem);
}

bool remote_open(remote *r, const wire_target *to) {
    remote_close(r);
    r->in_use = wire_connect(&r->wire, to, wire_ready) && watch(r);
    return r->in_use;
}
