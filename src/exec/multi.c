#include "exec/multi.h"

#include "base/mem.h"
#include "client/watch.h"
#include "exec/commit.h"
#include "exec/gates.h"
#include "exec/observe.h"
#include "resp/request.h"

/* The queue is kept as RESP, which is also each command's effect if it is exact. */
typedef struct transaction {
    buf requests;
    buf commands; /* a `command *` for each request */
    size_t count;
    unsigned flags; /* of all the commands together */
} transaction;

void multi_begin(client *c) {
    c->flags |= CLIENT_IN_MULTI;
    c->transaction = mem_zalloc(sizeof *c->transaction);
}

void multi_queue(client *c, const request *r) {
    transaction *t = c->transaction;
    c->last_command = r->command;
    if (c->flags & CLIENT_MULTI_REFUSED) return;
    size_t size = RESP_HEADER_SIZE;
    for (size_t i = 0; i < r->argc; i++) size += r->argv[i].len + RESP_BULK_OVERHEAD;
    if (!(c->flags & CLIENT_REPLAY) && !buf_try_grow(&t->requests, size)) {
        c->flags |= CLIENT_MULTI_REFUSED;
        return;
    }
    resp_add_command(&t->requests, r->argv, r->argc);
    buf_add(&t->commands, (const void *)&r->command, sizeof(command *));
    t->flags |= r->command->spec.flags;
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

static bool may_run(call *c) {
    client *owner = c->client;
    if (owner->flags & CLIENT_MULTI_REFUSED) {
        return call_fail(c, "EXECABORT Transaction discarded because of previous errors.");
    }
    if (owner->flags & CLIENT_WATCH_TRIPPED) {
        reply_null_array(c->reply);
        return false;
    }
    /* Writes may have become impossible since they were queued. */
    if (call_is_replay(c) || !(owner->transaction->flags & CMD_WRITE) || !gate_write_refusal()) return true;
    if (!gate_is_closed(GATE_REPLICA)) return call_fail(c, gate_write_refusal());
    return call_fail(c,
                     "ERR Transaction contains a write command but instance is now a read-only slave. EXEC aborted.");
}

static void run_queue(client *c, const transaction *t) {
    static const request_limits any_size = {.max_args = SIZE_MAX, .max_bulk = SIZE_MAX / 2};
    request_args args = {0};
    slice rest = buf_slice(&t->requests);
    bool was_master = !gate_is_closed(GATE_REPLICA);
    for (size_t i = 0; i < t->count; i++) {
        request r = {.raw.ptr = rest.ptr};
        args.count = 0;
        request_parse(rest, &any_size, &(request_progress){0}, &args, &r.raw.len);
        rest = slice_from(rest, r.raw.len);
        r.argv = args.items;
        r.argc = args.count;
        memcpy((void *)&r.command, t->commands.data + i * sizeof(command *), sizeof(command *));
        /* After a queued REPLICAOF, a write would leave this server different from its new master. */
        bool demoted = was_master && gate_is_closed(GATE_REPLICA) && !(c->flags & CLIENT_REPLAY);
        if (demoted && (r.command->spec.flags & CMD_WRITE) && gate_write_refusal()) {
            reply_error(&c->reply, gate_write_refusal());
        } else {
            exec_nested(c, &r);
        }
    }
    request_args_free(&args);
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
        owner->last_command = c->command;
    }
    multi_discard(owner);
    observe_call(c);
}

size_t multi_queued_count(const client *c) { return c->transaction ? c->transaction->count : 0; }

size_t multi_queued_bytes(const client *c) {
    return c->transaction ? c->transaction->requests.len + c->transaction->commands.len : 0;
}
