#include "exec/multi.h"

#include "base/mem.h"
#include "client/watch.h"
#include "config/compat.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/observe.h"
#include "resp/request.h"

/* The queue is kept as RESP, which is also each command's effect if it is exact. */
typedef struct transaction {
    buf requests;
    buf commands; /* a `command *` for each request */
    size_t count, begun;
    unsigned flags; /* of all the commands together */
} transaction;

void multi_begin(client *c) {
    c->flags |= CLIENT_IN_MULTI;
    c->transaction = mem_zalloc(sizeof *c->transaction);
}

void multi_queue(client *c, const request *r) {
    transaction *t = c->transaction;
    if (c->flags & CLIENT_MULTI_REFUSED) return;
    size_t size = RESP_HEADER_SIZE;
    for (size_t i = 0; i < r->argc; i++) size += r->argv[i].len + RESP_BULK_OVERHEAD;
    if (!(c->flags & CLIENT_REPLAY) && !buf_try_grow(&t->requests, size)) {
        c->flags |= CLIENT_MULTI_REFUSED;
        return;
    }
    resp_add_command(&t->requests, r->argv, r->argc);
    buf_add(&t->commands, (const void *)&r->command, sizeof(command *));
    t->flags |= command_flags_for(r->command, r->argv, r->argc);
    t->count++;
}

static void free_transaction(transaction *t) {
    if (!t) return;
    buf_free(&t->requests);
    buf_free(&t->commands);
    mem_free(t);
}

void multi_discard(client *c) {
    free_transaction(c->transaction);
    c->transaction = NULL;
    c->flags &= ~(uint32_t)(CLIENT_IN_MULTI | CLIENT_MULTI_REFUSED);
    watch_forget(c);
}

typedef struct {
    const transaction *transaction;
    size_t index, offset;
    request_args args;
} queue_reader;

static bool next_request(queue_reader *q, request *r) {
    static const request_limits any_size = {.max_args = SIZE_MAX, .max_bulk = SIZE_MAX / 2};
    const transaction *t = q->transaction;
    if (q->index == t->count) return false;
    slice rest = slice_from(buf_slice(&t->requests), q->offset);
    *r = (request){.raw.ptr = rest.ptr};
    q->args.count = 0;
    request_parse(rest, &any_size, &(request_progress){0}, &q->args, &r->raw.len);
    q->offset += r->raw.len;
    r->argv = q->args.items;
    r->argc = q->args.count;
    memcpy((void *)&r->command, t->commands.data + q->index++ * sizeof(command *), sizeof(command *));
    return true;
}

void multi_each_queued(const client *c, void (*visit)(void *context, const request *r), void *context) {
    queue_reader q = {.transaction = c->transaction};
    for (request r; next_request(&q, &r);) visit(context, &r);
    request_args_free(&q.args);
}

/* Writes may have become impossible since they were queued. */
static verdict admit_queue(client *c) {
    queue_reader q = {.transaction = c->transaction};
    verdict v = ADMITTED;
    for (request r; (gates_closed & ~GATE_ROUTED) && !v && next_request(&q, &r);) v = admit(c, &r, FROM_QUEUE);
    request_args_free(&q.args);
    return v;
}

static void reply_aborted(reply *r) {
    reply_errorf(r, "EXECABORT Transaction discarded because of: %s", admit_error());
}

void multi_refuse(client *c, const command *cmd, verdict why) {
    bool is_exec = why == REFUSED_NOW && (cmd->spec.flags & CMD_RUNS_QUEUE);
    if (is_exec && compat_at_least(COMPAT_6_2)) {
        reply_aborted(&c->reply);
        multi_discard(c);
    } else {
        reply_error(&c->reply, admit_error());
        c->flags |= CLIENT_MULTI_REFUSED;
    }
}

static bool may_run(call *c) {
    client *owner = c->client;
    if (owner->flags & CLIENT_MULTI_REFUSED) {
        return call_fail(c, "EXECABORT Transaction discarded because of previous errors.");
    }
    if (watch_is_tripped(owner)) {
        reply_null_array(c->reply);
        return false;
    }
    verdict v = admit_queue(owner);
    if (v && compat_at_least(COMPAT_6_2)) {
        reply_aborted(c->reply);
        return false;
    }
    if (v != REFUSED_READ_ONLY) return !v || call_fail(c, admit_error());
    return call_fail(c, "ERR Transaction contains write commands but instance is now a read-only slave. EXEC aborted.");
}

static void run_queue(client *c, transaction *t) {
    queue_reader q = {.transaction = t};
    c->flags |= CLIENT_UNDER_WAY;
    for (request r; next_request(&q, &r);) {
        t->begun++;
        if (likely(!admit(c, &r, FROM_QUEUE))) {
            exec_nested(c, &r);
        } else {
            reply_error(&c->reply, admit_error());
        }
    }
    c->flags &= ~(uint32_t)CLIENT_UNDER_WAY;
    request_args_free(&q.args);
}

void multi_exec(call *c) {
    client *owner = c->client;
    if (may_run(c)) {
        watch_forget(owner);
        reply_array(c->reply, owner->transaction->count);
        run_queue(owner, owner->transaction);
        /* 5.0 sends replicas MULTI and EXEC even around nothing. An effect of no bytes does that. */
        if ((owner->transaction->flags & CMD_WRITE) && journal.effect_count == 0 && journal_wants_effects()) {
            journal_begin_effect(c->db, TO_REPLICAS);
        }
        commit_as_transaction();
    }
    multi_discard(owner);
    observe_call(c);
}

bool multi_is_half_done(void) {
    const transaction *t = exec_current() ? exec_current()->client->transaction : NULL;
    return t && t->begun < t->count && journal_has_effects();
}

unsigned multi_queued_flags(const client *c) { return c->transaction ? c->transaction->flags : 0; }
size_t multi_queued_count(const client *c) { return c->transaction ? c->transaction->count : 0; }

size_t multi_queued_bytes(const client *c) {
    return c->transaction ? c->transaction->requests.len + c->transaction->commands.len : 0;
}
