#include "repl/wait.h"

#include "base/mem.h"
#include "exec/blocking.h"
#include "exec/exec.h"
#include "exec/role.h"
#include "persist/positions.h"
#include "repl/history.h"
#include "repl/replicas.h"

#define ERR_NO_AOF "ERR WAITAOF cannot be used when numlocal is set but appendonly is disabled."

typedef struct {
    chain link;
    client *client;
    uint64_t offset;
    int64_t replicas_wanted;
    bool on_disk; /* WAITAOF, to which the rest belongs */
    bool wants_own_disk;
    log_position position;
} waiter;

static chain waiters;
static size_t awaits_own_disk; /* of them */
static bool must_ask, must_look_again;
static log_position seen_synced;

static int64_t replicas_with(const waiter *w) {
    return (int64_t)replicas_count_at(w->offset, w->on_disk ? REPLICA_SYNCED_IT : REPLICA_HAS_IT);
}

static bool is_on_own_disk(const waiter *w) { return settings.appendonly && log_position_synced() >= w->position; }

static bool is_satisfied(const waiter *w) {
    return (!w->wants_own_disk || is_on_own_disk(w)) && replicas_with(w) >= w->replicas_wanted;
}

static void reply_counts(reply *out, const waiter *w) {
    if (w->on_disk) {
        reply_array(out, 2);
        reply_int(out, is_on_own_disk(w));
    }
    reply_int(out, replicas_with(w));
}

static void wait_ended(client *c, void *context, bool must_reply) {
    waiter *w = context;
    if (must_reply) reply_counts(&c->reply, w);
    awaits_own_disk -= w->wants_own_disk;
    chain_remove(&w->link);
    mem_free(w);
}

static void begin(call *c, waiter terms, int64_t deadline) {
    terms.client = c->client;
    terms.offset = exec_current()->client->write_offset; /* in a script, its caller's */
    if (is_satisfied(&terms) || !call_may_block(c)) {
        reply_counts(c->reply, &terms);
        return;
    }
    waiter *w = mem_dup(&terms, sizeof terms);
    chain_append(&waiters, &w->link);
    must_ask |= w->replicas_wanted > 0;
    awaits_own_disk += w->wants_own_disk;
    must_look_again |= w->wants_own_disk;
    blocking_wait_until(c, deadline, wait_ended, w);
}

void wait_command(call *c) {
    if (role_is_replica()) {
        call_fail(c, "ERR WAIT cannot be used with replica instances. Please also note that since Redis 4.0 if a "
                     "replica is configured to be writable (which is not the default) writes to replicas are just "
                     "local and are not propagated.");
        return;
    }
    int64_t wanted, deadline;
    if (arg_int(c, 1, &wanted) && arg_deadline(c, 2, 1, &deadline))
        begin(c, (waiter){.replicas_wanted = wanted}, deadline);
}

static bool parse_waitaof(call *c, waiter *terms, int64_t *deadline) {
    static const char not_a_count[] = "ERR value is out of range, must be positive";
    int64_t own;
    if (!arg_int(c, 1, &own)) return false;
    if (own != 0 && own != 1) return call_fail(c, "ERR value is out of range, value must between 0 and 1");
    *terms = (waiter){.on_disk = true, .wants_own_disk = own, .position = log_position_now()};
    if (!arg_int_or(c, 2, &terms->replicas_wanted, not_a_count)) return false;
    if (terms->replicas_wanted < 0) return call_fail(c, not_a_count);
    if (!arg_deadline(c, 3, 1, deadline)) return false;
    if (role_is_replica()) {
        return call_fail(c, "ERR WAITAOF cannot be used with replica instances. Please also note that writes to "
                            "replicas are just local and are not propagated.");
    }
    return !own || settings.appendonly || call_fail(c, ERR_NO_AOF);
}

void waitaof_command(call *c) {
    waiter terms = {0};
    int64_t deadline = NEVER;
    if (parse_waitaof(c, &terms, &deadline)) begin(c, terms, deadline);
}

void wait_review(void) {
    chain_each (link, &waiters) {
        const waiter *w = container_of(link, waiter, link);
        if (w->wants_own_disk && !settings.appendonly) {
            blocking_fail(w->client, ERR_NO_AOF);
        } else if (is_satisfied(w)) {
            blocking_finish(w->client);
        }
    }
}

bool wait_finish_turn(void) {
    if (likely(chain_is_empty(&waiters))) return must_ask = must_look_again = false;
    if (must_ask && replicas_count()) history_ask_for_acks();
    if (awaits_own_disk && (seen_synced != log_position_synced() || !settings.appendonly)) wait_review();
    seen_synced = log_position_synced();
    /* Under `appendfsync always`, the sync that a new waiter needs comes after this, and wakes nobody. */
    bool again = must_look_again;
    must_ask = must_look_again = false;
    return again;
}
