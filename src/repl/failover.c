/* The steps: ask the replicas whether they can take over; pause writes until one has them all; follow it; and tell it,
 * in PSYNC, to become the master. So there are never two masters. */
#include "repl/failover.h"

#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/blocking.h"
#include "exec/pause.h"
#include "exec/role.h"
#include "repl/address.h"
#include "repl/link.h"
#include "repl/repl.h"
#include "repl/replicas.h"
#include "wire/remote.h"

/* A replica that says nothing for so long, without a TIMEOUT and with one, is taken to be able. If it is not, it
 * refuses the PSYNC. Writes go on meanwhile. */
enum { INQUIRY_MS = 1000, LONGEST_INQUIRY_MS = 5000 };

#define ERR_TOO_OLD "ERR FAILOVER requires a replica that knows it, which Redis before 6.2 does not."

typedef enum { FAILOVER_OFF, FAILOVER_INQUIRING, FAILOVER_WAITING, FAILOVER_HANDING_OVER } failover_state;

typedef struct {
    char host[ADDRESS_SIZE]; /* "" for any replica */
    int port;
    bool force;
    int64_t timeout_ms; /* for the wait in which writes are paused; 0 for none */
} failover_terms;

typedef struct {
    chain link;
    remote remote;
    char host[ADDRESS_SIZE];
    int port;
    bool too_old;
} candidate;

static void wake(timer *t) { (void)t; } /* failover_finish_turn follows */

static struct {
    failover_state state;
    failover_terms terms;
    chain candidates;
    client *caller; /* while it waits for its reply */
    timer alarm;    /* armed until the time for this step is over */
    pause_hold pause;
} failover = {.alarm.fire = wake};

bool failover_is_on(void) { return failover.state != FAILOVER_OFF; }

const char *failover_state_name(void) {
    if (failover.state == FAILOVER_HANDING_OVER) return "failover-in-progress";
    return failover_is_on() ? "waiting-for-sync" : "no-failover";
}

static candidate *candidate_in(chain *link) { return container_of(link, candidate, link); }

static bool is_at(const replica_status *r, const char *host, int port) {
    return r->port == port && strcasecmp(r->address, host) == 0;
}

static bool is_wanted(const replica_status *r) {
    return r->online && r->port && (!failover.terms.host[0] || is_at(r, failover.terms.host, failover.terms.port));
}

static void end_failover(void) {
    for (chain *link; (link = chain_pop(&failover.candidates));) {
        remote_close(&candidate_in(link)->remote);
        mem_free(candidate_in(link));
    }
    if (failover.caller) blocking_fail(failover.caller, "ERR FAILOVER was aborted.");
    timer_cancel(&failover.alarm);
    pause_end(&failover.pause);
    failover.state = FAILOVER_OFF;
}

static void abort_failover(const char *cause) {
    log_notice("FAILOVER to %s aborted: %s", failover.terms.host[0] ? failover.terms.host : "any replica", cause);
    if (failover.state == FAILOVER_HANDING_OVER) repl_promote();
    end_failover();
}

/* The inquiry */

static void take_command_info(remote *r, void *context, resp_cursor reply) {
    resp_item list = resp_next(&reply);
    ((candidate *)context)->too_old =
        list.kind == RESP_ARRAY && list.number == 1 && resp_next(&reply).kind == RESP_NULL;
    remote_close(r);
}

static void take_silence(remote *r, const char *cause) {
    (void)r;
    log_verbose("FAILOVER could not ask a replica what it knows: %s", cause);
}

static void inquire(const replica_status *r) {
    candidate *c = mem_alloc(sizeof *c);
    *c = (candidate){.remote.lost = take_silence, .port = r->port};
    address_copy(c->host, slice_of(r->address));
    chain_append(&failover.candidates, &c->link);
    wire_target target = link_target(c->host, c->port);
    remote_open(&c->remote, &target);
    slice login[LINK_LOGIN_WORDS];
    size_t count = link_login(login);
    if (count) remote_call(&c->remote, login, count, NULL, NULL);
    remote_call(&c->remote, WORDS(SLICE("COMMAND"), SLICE("INFO"), SLICE("failover")), take_command_info, c);
}

static void finish_inquiry(void) {
    bool all_too_old = !chain_is_empty(&failover.candidates);
    chain_each (link, &failover.candidates) {
        if (remote_is_open(&candidate_in(link)->remote) && timer_is_armed(&failover.alarm)) return;
        all_too_old &= candidate_in(link)->too_old;
    }
    if (all_too_old) {
        if (failover.caller) blocking_fail(failover.caller, ERR_TOO_OLD);
        abort_failover("the replica does not know FAILOVER");
        return;
    }
    if (failover.caller) blocking_finish(failover.caller);
    failover.state = FAILOVER_WAITING;
    pause_begin(&failover.pause, PAUSE_WRITES, NEVER);
    timer_at(&failover.alarm, failover.terms.timeout_ms ? clock_now() + failover.terms.timeout_ms : NEVER);
}

static bool is_too_old(const replica_status *r) {
    chain_each (link, &failover.candidates) {
        const candidate *c = candidate_in(link);
        if (c->too_old && is_at(r, c->host, c->port)) return true;
    }
    return false;
}

/* The switch */

static void hand_over(void) {
    failover.state = FAILOVER_HANDING_OVER;
    repl_follow(slice_of(failover.terms.host), failover.terms.port);
    link_offer_role();
}

static void hand_over_if_ready(void) {
    failover_terms *terms = &failover.terms;
    for (replica_status r = {0}; replicas_next(&r);) {
        if (!is_wanted(&r) || !r.caught_up || is_too_old(&r)) continue;
        log_notice("Failover target %s:%d is synced, failing over.", r.address, r.port);
        address_copy(terms->host, slice_of(r.address));
        terms->port = r.port;
        hand_over();
        return;
    }
    if (!terms->timeout_ms || timer_is_armed(&failover.alarm)) {
        replicas_ask_once();
    } else if (terms->force) {
        log_warning("FAILOVER to %s:%d time out exceeded, failing over. Writes that it lacks are lost.", terms->host,
                    terms->port);
        hand_over();
    } else {
        abort_failover("Replica never caught up before timeout");
    }
}

void failover_finish_turn(void) {
    if (likely(!failover_is_on())) return;
    if (failover.state == FAILOVER_INQUIRING) finish_inquiry();
    if (failover.state == FAILOVER_WAITING) hand_over_if_ready();
    if (failover.state != FAILOVER_HANDING_OVER) return;
    if (link_offer_state() == OFFER_REFUSED) abort_failover("Failover target rejected psync request");
    if (link_offer_state() == OFFER_TAKEN) end_failover();
}

/* The command */

static bool parse_terms(call *c, failover_terms *terms) {
    bool has_target = false;
    *terms = (failover_terms){0};
    for (size_t at = 1; at < c->argc; at++) {
        int64_t number;
        if (arg_is(c, at, "timeout") && at + 1 < c->argc && !terms->timeout_ms) {
            if (!arg_int(c, ++at, &number)) return false;
            if (number <= 0) return call_fail(c, "ERR FAILOVER timeout must be greater than 0");
            terms->timeout_ms = min_i64(number, NEVER / 2);
        } else if (arg_is(c, at, "to") && at + 2 < c->argc && !has_target) {
            if (!arg_int(c, at + 2, &number)) return false;
            if (!address_copy(terms->host, c->argv[at + 1])) address_copy(terms->host, SLICE("(invalid)"));
            terms->port = number > 0 && number <= UINT16_MAX ? (int)number : -1;
            has_target = true;
            at += 2;
        } else if (arg_is(c, at, "force") && !terms->force) {
            terms->force = true;
        } else {
            return call_fail(c, ERR_SYNTAX);
        }
    }
    return true;
}

static bool may_begin(call *c, const failover_terms *terms) {
    if (failover_is_on()) return call_fail(c, "ERR FAILOVER already in progress.");
    if (role_is_replica()) return call_fail(c, "ERR FAILOVER is not valid when server is a replica.");
    if (!replicas_count()) return call_fail(c, "ERR FAILOVER requires connected replicas.");
    if (terms->force && (!terms->timeout_ms || !terms->host[0])) {
        return call_fail(c, "ERR FAILOVER with force option requires both a timeout and target HOST and IP.");
    }
    if (!terms->host[0]) return true;
    for (replica_status r = {0}; replicas_next(&r);) {
        if (is_at(&r, terms->host, terms->port))
            return r.online || call_fail(c, "ERR FAILOVER target replica is not online.");
    }
    return call_fail(c, "ERR FAILOVER target HOST and PORT is not a replica.");
}

static void release_caller(client *c, void *context, bool must_reply) {
    (void)context;
    if (must_reply) reply_ok(&c->reply);
    failover.caller = NULL;
}

static void failover_abort_command(call *c) {
    if (!failover_is_on()) {
        call_fail(c, "ERR No failover in progress.");
        return;
    }
    abort_failover("Failover manually aborted");
    reply_ok(c->reply);
}

void failover_command(call *c) {
    if (call_refuse_in_cluster(c, "FAILOVER not allowed in cluster mode.")) return;
    if (c->argc == 2 && arg_is(c, 1, "abort")) {
        failover_abort_command(c);
        return;
    }
    failover_terms terms;
    if (!parse_terms(c, &terms) || !may_begin(c, &terms)) return;
    log_notice("FAILOVER requested to %s.", terms.host[0] ? terms.host : "any replica");
    failover.state = FAILOVER_INQUIRING;
    failover.terms = terms;
    timer_after(&failover.alarm, terms.timeout_ms ? min_i64(terms.timeout_ms, LONGEST_INQUIRY_MS) : INQUIRY_MS);
    for (replica_status r = {0}; replicas_next(&r);) {
        if (is_wanted(&r)) inquire(&r);
    }
    if (call_may_block(c)) {
        failover.caller = c->client;
        blocking_wait_until(c, NEVER, release_caller, NULL);
    } else {
        reply_ok(c->reply);
    }
}
