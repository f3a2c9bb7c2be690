#include "repl/confirm/takeover.h"

#include <inttypes.h>

#include "base/checked.h"
#include "base/log.h"
#include "base/mem.h"
#include "exec/role.h"
#include "os/timer.h"
#include "repl/confirm/node.h"
#include "repl/confirm/succession.h"
#include "repl/history.h"
#include "repl/link.h"
#include "repl/repl.h"
#include "repl/replicas.h"
#include "repl/timing.h"
#include "repl/upstream.h"
#include "wire/remote.h"

enum { ROUND_MS = 100, SILENCE_MS = 2000, COMPLAINT_MS = 1000, MOST_CONTACTS = 2 * MOST_MEMBERS };

typedef enum { TAKEOVER_NONE, TAKEOVER_ASKING, TAKEOVER_FENCING, TAKEOVER_FETCHING } phase;

typedef struct {
    remote remote;
    member address;
    int64_t asked_at;
    bool has_said, stock_is_behind;
    standing said;
} contact;

static struct {
    phase phase;
    ballot ballot, first_term;
    int64_t began_at, deadline; /* timing_now */
    void (*promoted)(void);
    timer round;
    contact *contacts[MOST_CONTACTS];
    size_t contact_count;
    bool has_news, has_complained, was_outbid;
    conclusion latest;
    standing goal;   /* what it is fetching */
    member followed; /* the master to go back to, if it gives up after it has begun to fetch */
} attempt;

bool takeover_is_possible(void) { return confirm_is_on() && node_ledger()->shard; }
bool takeover_is_running(void) { return attempt.phase != TAKEOVER_NONE; }
bool takeover_sees_other_master(void) { return takeover_is_running() && attempt.latest.someone_serves; }

/* Contacts */

/* A promise holds whatever happens to the connection. */
static void forget_answer(contact *c) {
    bool has_promised = attempt.phase > TAKEOVER_ASKING && ballot_compare(c->said.promised, attempt.ballot) == 0;
    c->has_said &= has_promised;
    c->stock_is_behind = false;
    attempt.has_news = true;
}

static void contact_lost(remote *r, const char *cause) {
    (void)cause;
    forget_answer(container_of(r, contact, remote));
}

static slice info_field(slice info, const char *start) {
    const char *found = info.ptr ? memmem(info.ptr, info.len, start, strlen(start)) : NULL;
    slice value = found ? slice_from(info, (size_t)(found - info.ptr) + strlen(start)) : SLICE("");
    const char *end = memchr(value.ptr, '\r', value.len);
    return (slice){value.ptr, end ? (size_t)(end - value.ptr) : 0};
}

/* A stock replica can promise nothing, and a restarted master has no offset to compare with. */
static void take_stock_info(remote *r, void *context, resp_cursor reply) {
    (void)context;
    slice info = resp_next(&reply).text;
    const repl_position *own = role_is_replica() ? upstream_position() : NULL;
    uint64_t offset;
    bool is_adrift = slice_is(info_field(info, "\nmaster_link_status:"), "down");
    bool is_ahead = own && slice_equal(info_field(info, "\nmaster_replid:"), slice_of(own->id)) &&
                    num_parse_u64(info_field(info, "\nslave_repl_offset:"), &offset) && offset > own->offset;
    container_of(r, contact, remote)->stock_is_behind = is_adrift && !is_ahead;
    attempt.has_news = true;
}

static void take_standing(remote *r, void *context, resp_cursor reply) {
    (void)context;
    contact *c = container_of(r, contact, remote);
    resp_item answer = resp_next(&reply);
    c->has_said = answer.kind != RESP_ERROR && standing_parse(answer.text, &c->said);
    attempt.has_news = true;
    if (answer.kind == RESP_ERROR && slice_starts_with(answer.text, SLICE("ERR"))) {
        remote_call(r, WORDS(SLICE("INFO"), SLICE("replication")), take_stock_info, NULL);
    }
}

static void ask(contact *c) {
    if (!remote_is_open(&c->remote)) {
        slice login[LINK_LOGIN_WORDS];
        size_t login_words = link_login(login);
        wire_target target = link_target(c->address.host, c->address.port);
        if (!remote_open(&c->remote, &target)) return;
        if (login_words) remote_call(&c->remote, login, login_words, NULL, NULL);
    }
    buf fence = {0};
    fence_format(node_ledger()->shard, attempt.phase == TAKEOVER_ASKING ? (ballot){0} : attempt.ballot, &fence);
    remote_call(&c->remote, WORDS(SLICE("REPLCONF"), SLICE("fence"), buf_slice(&fence)), take_standing, NULL);
    buf_free(&fence);
    c->asked_at = timing_now();
}

static void contact_members_of(const ledger *l) {
    for (const member *m = l->members; m < l->members + l->count && attempt.contact_count < MOST_CONTACTS; m++) {
        bool known = m->id == node_own_id();
        for (size_t i = 0; i < attempt.contact_count; i++)
            known |= member_is_at(&attempt.contacts[i]->address, m->host, m->port);
        if (known) continue;
        contact *c = attempt.contacts[attempt.contact_count++] = mem_zalloc(sizeof *c);
        c->remote.lost = contact_lost;
        c->address = *m;
        ask(c);
    }
}

static void start_round(timer *t) {
    timer_after(t, ROUND_MS);
    attempt.has_news = true;
    for (size_t i = 0; i < attempt.contact_count; i++) {
        contact *c = attempt.contacts[i];
        if (remote_pending(&c->remote) && timing_now() - c->asked_at > SILENCE_MS) {
            remote_close(&c->remote);
            forget_answer(c);
        }
        if (!remote_pending(&c->remote)) ask(c);
    }
}

/* Beginning and end */

static void set_phase(phase next) {
    attempt.phase = next;
    attempt.has_news = true;
    node_set_bidding(next > TAKEOVER_ASKING);
}

static void begin(void) {
    attempt.began_at = timing_now();
    attempt.has_complained = attempt.was_outbid = false;
    attempt.first_term = node_ledger()->term;
    attempt.latest = (conclusion){0};
    attempt.followed.port = 0;
    attempt.round.fire = start_round;
    set_phase(TAKEOVER_ASKING);
    timer_after(&attempt.round, ROUND_MS);
    contact_members_of(node_ledger());
}

void takeover_begin(int64_t within_ms, void (*promoted)(void)) {
    attempt.deadline = saturating_add(timing_now(), within_ms);
    attempt.promoted = promoted;
    if (!takeover_is_running()) begin();
}

void takeover_resume_as_master(void) {
    if (!takeover_is_running()) takeover_begin(INT64_MAX, NULL);
}

static void end(void) {
    set_phase(TAKEOVER_NONE);
    timer_cancel(&attempt.round);
    while (attempt.contact_count) {
        contact *c = attempt.contacts[--attempt.contact_count];
        remote_close(&c->remote);
        mem_free(c);
    }
}

static void stop_fetching(void) {
    member old = attempt.followed;
    attempt.followed.port = 0;
    if (old.port && role_is_replica()) repl_switch_master(slice_of(old.host), old.port);
}

void takeover_cancel(void) {
    end();
    stop_fetching();
}

/* Steps */

static void begin_term(bool settled) {
    bool was_replica = role_is_replica(), was_serving = node_is_serving();
    void (*promoted)(void) = attempt.promoted;
    end();
    repl_assume_master_role();
    node_begin_term(attempt.ballot, !settled && !was_serving && node_ledger()->watched);
    replicas_check_quorum();
    log_notice("%s, with every confirmed write",
               was_replica ? "MASTER MODE enabled by a takeover" : "This master goes on in a new term");
    if (promoted) promoted();
}

/* A master does not fence itself, so that it goes on serving if the attempt fails. */
static void fence(void) {
    attempt.ballot = node_next_ballot(attempt.latest.highest);
    set_phase(TAKEOVER_FENCING);
    if (role_is_replica()) node_promise_ballot(attempt.ballot);
    for (size_t i = 0; i < attempt.contact_count; i++) ask(attempt.contacts[i]);
}

static void fetch_from(const testimony *source) {
    log_notice("Taking the last writes from %s:%d, which is further on", source->host, source->port);
    attempt.goal = *source->said;
    if (!attempt.followed.port && address_copy(attempt.followed.host, slice_of(settings.master_host))) {
        attempt.followed.port = (int)settings.master_port;
    }
    set_phase(TAKEOVER_FETCHING);
    repl_switch_master(slice_of(source->host), source->port);
}

static void start_over(void) {
    set_phase(TAKEOVER_ASKING);
    attempt.has_news = false; /* the next answers tell whether the rival is still at it */
    attempt.was_outbid = true;
    stop_fetching();
}

static void give_up(const char *cause) {
    log_warning("Giving up the takeover, since %s", cause);
    takeover_cancel();
}

static void complain(const standing *furthest) {
    if (attempt.has_complained || timing_now() - attempt.began_at < COMPLAINT_MS) return;
    attempt.has_complained = true;
    log_warning("Waiting to act as the master: %zu of the shard's %zu nodes are out of reach or have restarted, and "
                "with confirm-replicas %" PRIu64
                " they may hold confirmed writes that no other has. REPLICAOF NO ONE overrides this.",
                attempt.latest.missing, furthest->ledger.count, furthest->ledger.needed);
}

static bool has_all_of(const standing *own, const standing *other) {
    int order = ledger_compare(&own->ledger, &other->ledger);
    return order > 0 || (order == 0 && (!role_is_replica() || own->offset >= other->offset));
}

static size_t gather(const standing *own, testimony *heard) {
    heard[0] = (testimony){.said = own};
    for (size_t i = 0; i < attempt.contact_count; i++) {
        const contact *c = attempt.contacts[i];
        const standing *said = c->said.id == own->id ? own : &c->said; /* it has reached itself at its old address */
        heard[1 + i] = (testimony){c->address.host, c->address.port, c->has_said ? said : NULL, c->stock_is_behind};
    }
    return 1 + attempt.contact_count;
}

/* A master that bids as soon as it may would take the role back from a successor that has yet to answer. */
static bool has_heard_everyone(void) {
    bool all = true;
    for (size_t i = 0; i < attempt.contact_count; i++)
        all &= attempt.contacts[i]->has_said || attempt.contacts[i]->stock_is_behind;
    return all || timing_now() - attempt.began_at > SILENCE_MS;
}

static void decide(void) {
    standing own;
    testimony heard[1 + MOST_CONTACTS];
    bool asking = attempt.phase == TAKEOVER_ASKING;
    node_get_standing(&own);
    if (!asking && ballot_compare(own.promised, attempt.ballot) < 0) own.promised = attempt.ballot;
    conclusion c = attempt.latest = succession_conclude(heard, gather(&own, heard), asking ? NULL : &attempt.ballot);
    const testimony *furthest = &heard[c.furthest];
    bool has_all = has_all_of(&own, furthest->said);
    contact_members_of(&furthest->said->ledger);

    if (!role_is_replica() && !has_all) {
        node_note_behind(furthest->host);
        node_promise_ballot(furthest->said->ledger.term);
        attempt.phase = TAKEOVER_ASKING;
        node_set_bidding(false);
    } else if (role_is_replica() && c.someone_serves &&
               ballot_compare(furthest->said->ledger.term, attempt.first_term) > 0) {
        give_up("another node has become the master");
    } else if (role_is_replica() && !own.ledger.count) {
        give_up("its data is from before it joined the shard, and names no node to ask for the rest");
    } else if (!asking && ballot_compare(c.highest, attempt.ballot) > 0) {
        start_over();
    } else if (!c.enough) {
        complain(furthest->said);
    } else if (asking) {
        bool gives_way = c.someone_bids && (attempt.was_outbid || !role_is_replica());
        if (!gives_way && (role_is_replica() || has_heard_everyone())) fence();
    } else if (has_all) {
        begin_term(c.settled);
    } else if (attempt.phase == TAKEOVER_FENCING || !has_all_of(&attempt.goal, furthest->said)) {
        fetch_from(furthest);
    }
}

bool takeover_advance(void) {
    phase before = attempt.phase;
    if (takeover_is_running() && timing_now() > attempt.deadline) give_up("its time is up");
    attempt.has_news |= attempt.phase == TAKEOVER_FETCHING;
    while (takeover_is_running() && attempt.has_news) {
        attempt.has_news = false;
        decide();
    }
    return attempt.phase != before;
}

void takeover_describe(buf *out) {
    static const char *const names[] = {"none", "asking", "fencing", "fetching"};
    buf_add_text(out, names[attempt.phase]);
    if (takeover_is_running()) buf_printf(out, ",missing=%zu", attempt.latest.missing);
}
