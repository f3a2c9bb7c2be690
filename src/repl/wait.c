#include "repl/wait.h"

#include "base/mem.h"
#include "exec/blocking.h"
#include "exec/gates.h"
#include "repl/history.h"
#include "repl/replicas.h"

typedef struct {
    chain link;
    client *client;
    uint64_t offset;
    int64_t wanted;
} waiter;

static chain waiters;
static bool must_ask;

static void wait_ended(client *c, void *context, bool must_reply) {
    waiter *w = context;
    if (must_reply) reply_int(&c->reply, (int64_t)replicas_count_at(w->offset));
    chain_remove(&w->link);
    mem_free(w);
}

void wait_command(call *c) {
    if (role_is_replica()) {
        call_fail(c, "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a "
                     "replica is configured to be writable (which is not the default) writes to replicas are just "
                     "local and are not propagated.");
        return;
    }
    int64_t wanted, deadline;
    if (!arg_int(c, 1, &wanted) || !arg_deadline(c, 2, 1, &deadline)) return;
    int64_t confirmed = (int64_t)replicas_count_at(c->client->write_offset);
    if (confirmed >= wanted || !call_may_block(c)) {
        reply_int(c->reply, confirmed);
        return;
    }
    waiter *w = mem_alloc(sizeof *w);
    *w = (waiter){.client = c->client, .offset = c->client->write_offset, .wanted = wanted};
    chain_append(&waiters, &w->link);
    must_ask = true;
    blocking_wait_until(c, deadline, wait_ended, w);
}

void wait_review(void) {
    chain_each (link, &waiters) {
        const waiter *w = container_of(link, waiter, link);
        if ((int64_t)replicas_count_at(w->offset) >= w->wanted) blocking_finish(w->client);
    }
}

void wait_finish_turn(void) {
    if (must_ask && replicas_count() && !role_is_replica()) history_ask_for_acks();
    must_ask = false;
}
