#include "repl/confirm/confirm.h"

#include <inttypes.h>

#include "base/log.h"
#include "client/mark.h"
#include "db/recent_writes.h"
#include "exec/pause.h"
#include "repl/confirm/node.h"
#include "repl/confirm/takeover.h"
#include "repl/history.h"
#include "repl/link.h"
#include "repl/repl.h"
#include "repl/replicas.h"
#include "repl/timing.h"

/* The writes up to `mark` are confirmed once enough replicas have acknowledged `offset`. */
typedef struct {
    commit_mark mark;
    uint64_t offset;
    int64_t sent_at; /* timing_now */
} batch;

static struct {
    bool started;
    int64_t applied_replicas;
    mark_keeper keeper;
    buf batches; /* oldest first */
    commit_mark batched;
    uint64_t roster_offset; /* where the roster that stands ends in the stream */
    uint64_t confirmed_offset, timeouts;
    ballot term; /* which that roster is of */
    bool roster_confirmed, is_overdue, attendance_changed, wants_watch;
    struct {
        member_id id;
        int64_t at;
    } last_seen[MOST_MEMBERS];
} confirm;

static size_t batch_count(void) { return confirm.batches.len / sizeof(batch); }
static const batch *batch_at(size_t index) { return (const batch *)(const void *)confirm.batches.data + index; }
static bool is_confirming_master(void) { return confirm.started && confirm_is_on() && !role_is_replica(); }

static void add_attendee(attendance *a, member_id id, const char *host, int port) {
    member *m = &a->nodes[a->count];
    m->id = id;
    m->port = port;
    a->count += address_copy(m->host, slice_of(host));
}

/* The master, and the replicas that are online and have acknowledged at least `offset`. */
static void take_attendance(attendance *a, uint64_t offset) {
    a->count = 0;
    for (replica_status r = {0}; replicas_next(&r) && a->count < MOST_MEMBERS;) {
        if (!r.online || r.acknowledged < offset) continue;
        if (a->count == 0) add_attendee(a, node_own_id(), r.own_address, link_own_port());
        add_attendee(a, r.id, r.address, r.port);
    }
}

static bool is_confirmed(uint64_t offset) {
    attendance holders;
    take_attendance(&holders, offset > confirm.roster_offset ? offset : confirm.roster_offset);
    return ledger_is_confirmed_by(node_ledger(), &holders);
}

/* The end of a term, or of the setting: what was not confirmed never will be. */
static void abandon_batches(void) {
    if (!chain_is_linked(&confirm.keeper.link)) return;
    mark_keeper_give_up(&confirm.keeper);
    mark_keeper_remove(&confirm.keeper);
    recent_writes_stop();
    buf_free(&confirm.batches);
    confirm.is_overdue = false;
}

static void hold_replies(void) {
    if (chain_is_linked(&confirm.keeper.link)) return;
    mark_keeper_add(&confirm.keeper);
    recent_writes_start();
    confirm.batched = journal_committed_mark();
}

static bool could_confirm(void) {
    attendance present;
    ledger with_newcomers = *node_ledger();
    take_attendance(&present, 0);
    ledger_revise(&with_newcomers, &present, false, 0);
    return ledger_is_confirmed_by(&with_newcomers, &present);
}

int64_t confirm_replica_count(void) { return confirm_settings.replicas; }

bool confirm_counts_as_down(void) { return gate_is_closed(GATE_STALLED) && !takeover_sees_other_master(); }

/* Where nothing fences, nothing can have replaced a master that has restarted, so it may be read. */
bool confirm_review(void) {
    bool active = is_confirming_master(), serving = active && node_is_serving();
    if (active) hold_replies();
    gate_set(GATE_STALLED, active && !serving && (node_ledger()->watched || node_is_behind()));
    gate_set(GATE_COUNTS_AS_DOWN, confirm_counts_as_down());
    gate_set(GATE_OVERDUE, confirm.is_overdue);
    confirm.attendance_changed = true;
    return active && (!serving || confirm.is_overdue || !could_confirm());
}

void confirm_take_acknowledgements(void) {
    if (!is_confirming_master() || !node_is_serving() || ballot_compare(confirm.term, node_ledger()->term) != 0) return;
    if (!confirm.roster_confirmed) confirm.attendance_changed = confirm.roster_confirmed = is_confirmed(0);
    size_t done = 0;
    while (done < batch_count() && is_confirmed(batch_at(done)->offset)) done++;
    if (done == 0) return;
    confirm.confirmed_offset = batch_at(done - 1)->offset;
    mark_keeper_reach(&confirm.keeper, batch_at(done - 1)->mark);
    buf_drop_front(&confirm.batches, done * sizeof(batch));
    if (!confirm.is_overdue || confirm.keeper.reached != journal_committed_mark()) return;
    log_notice("All writes are confirmed again");
    confirm.is_overdue = false;
    replicas_check_quorum();
}

/* The end of a turn */

static uint32_t find_long_gone(const ledger *l, const attendance *present) {
    int64_t seen[MOST_MEMBERS];
    uint32_t gone = 0;
    for (size_t i = 0; i < l->count; i++) {
        seen[i] = timing_now();
        for (size_t n = 0; n < MOST_MEMBERS; n++) {
            if (confirm.last_seen[n].id == l->members[i].id) seen[i] = confirm.last_seen[n].at;
        }
        for (size_t n = 0; n < present->count; n++) {
            if (present->nodes[n].id == l->members[i].id) seen[i] = timing_now();
        }
        gone |= (uint32_t)(timing_now() - seen[i] > confirm_settings.timeout_ms) << i;
    }
    memset(confirm.last_seen, 0, sizeof confirm.last_seen);
    for (size_t i = 0; i < l->count; i++) {
        confirm.last_seen[i].id = l->members[i].id;
        confirm.last_seen[i].at = seen[i];
    }
    return gone;
}

static void await_roster(void) {
    confirm.term = node_ledger()->term;
    confirm.roster_offset = history_offset();
    confirm.roster_confirmed = false;
}

/* Members change state only outside a pause, during which offsets should stand still. */
static void revise_roster(void) {
    attendance present;
    ledger *l = node_ledger();
    confirm.attendance_changed = false;
    take_attendance(&present, 0);
    bool changed = ledger_revise(l, &present, confirm.roster_confirmed && !pause_is_on(), find_long_gone(l, &present));
    if (!changed && (l->watched || !confirm.wants_watch)) return;
    l->watched |= confirm.wants_watch;
    node_publish_ledger(false);
    await_roster();
}

static void send_batch(void) {
    node_publish_step();
    confirm.batched = journal_committed_mark();
    buf_add(&confirm.batches, &(batch){confirm.batched, history_offset(), timing_now()}, sizeof(batch));
}

/* From then on nothing waits: output that would is dropped with its connection, and commands are refused. */
static int64_t enforce_timeout(void) {
    if (confirm.is_overdue || confirm.keeper.reached == journal_committed_mark()) return NEVER;
    int64_t left = node_is_serving() ? confirm_settings.timeout_ms - (timing_now() - batch_at(0)->sent_at) : 0;
    if (left > 0) return saturating_add(clock_now(), left);
    log_warning("Writes have not been confirmed by %" PRId64 " replicas. Closing the connections that wait for them",
                confirm_settings.replicas);
    confirm.timeouts += mark_keeper_close_waiting(&confirm.keeper);
    confirm.is_overdue = true;
    replicas_check_quorum();
    return NEVER;
}

static int64_t end_turn(void) {
    if (likely(!confirm_is_on())) return NEVER;
    if (is_confirming_master() && (!node_is_serving() || node_take_sign_of_fence())) takeover_resume_as_master();
    bool has_more = takeover_advance();
    if (!is_confirming_master()) return has_more ? clock_now() : NEVER;
    if (node_is_serving()) {
        if (ballot_compare(confirm.term, node_ledger()->term) != 0) await_roster();
        if (confirm.attendance_changed) revise_roster();
        if (confirm.batched != journal_committed_mark()) send_batch();
        if (batch_count() || !confirm.roster_confirmed) replicas_ask_once();
    } else {
        replicas_check_quorum();
    }
    return enforce_timeout();
}

/* Changes of role and of the setting */

void confirm_demoted(void) {
    takeover_cancel();
    abandon_batches();
    /* A term that nobody has followed would outrank the shard that this node now returns to. */
    if (is_confirming_master() && !node_ledger()->count) node_forget_shard();
}

void confirm_leave_shard(void) {
    if (!confirm_is_on()) return;
    takeover_cancel();
    abandon_batches();
    node_forget_shard();
    if (!role_is_replica()) node_begin_term_by_hand(false);
    repl_renew_links();
}

void confirm_promoted(void) {
    takeover_cancel();
    if (confirm_is_on()) {
        node_begin_term_by_hand(true);
    } else {
        node_forget_shard();
    }
    replicas_check_quorum();
}

void confirm_override(bool was_replica) {
    if (!is_confirming_master() || (!was_replica && node_is_serving() && could_confirm())) return;
    log_warning("This node is made the master unfenced. Confirmed writes that only other nodes have are "
                "lost once they follow it, and so is what another master confirms from now on.");
    takeover_cancel();
    confirm.wants_watch = false;
    node_begin_term_by_hand(false);
    replicas_check_quorum();
}

sync_ruling confirm_rule_on_sync(const client *follower) {
    if (!confirm_is_on()) return SYNC_AS_USUAL;
    if (node_is_fenced_for(replica_node_id(follower))) return SYNC_IN_ANY_CASE;
    return role_is_replica() || node_is_serving() ? SYNC_AS_USUAL : SYNC_REFUSED;
}

void confirm_set_watched(void) { confirm.wants_watch = confirm.attendance_changed = true; }

/* The roster is sized for one number, so another starts it afresh. A ledger that is not kept up would mislead. */
static void follow_setting(void) {
    confirm.applied_replicas = confirm_settings.replicas;
    if (!confirm_is_on()) {
        takeover_cancel();
        abandon_batches();
        if (!role_is_replica()) node_forget_shard();
    } else if (!role_is_replica() && node_ledger()->needed != (uint64_t)confirm_settings.replicas) {
        node_begin_term_by_hand(false);
    }
    replicas_check_quorum();
}

static bool apply_replica_count(buf *problem) {
    (void)problem;
    if (confirm_settings.replicas == confirm.applied_replicas) return true;
    follow_setting();
    /* Both ends have to be introduced to each other anew. */
    repl_renew_links();
    return true;
}

/* Data from before the first replica joined, as the first sync's snapshot is, names nobody to ask what came after. So
 * the master starts as an empty one would: replicas that know better refuse it. */
static bool start(void) {
    confirm.started = true;
    if (!role_is_replica() && node_ledger()->shard && !node_ledger()->count) node_forget_shard();
    follow_setting();
    return true;
}

static void tick(void) {
    confirm.attendance_changed = true;
    if (confirm.is_overdue) confirm.timeouts += mark_keeper_close_waiting(&confirm.keeper);
}

/* REPLCONF */

static void reply_standing(call *c) {
    standing own;
    buf text = {0};
    node_get_standing(&own);
    standing_format(&own, &text);
    reply_status(c->reply, buf_slice(&text));
    buf_free(&text);
}

static void serve_follower(call *c) {
    standing theirs;
    if (!node_meet_follower(c->argv[2], &theirs)) {
        call_fail(c, ERR_SYNTAX);
    } else if (replica_set_node_id(c, theirs.id)) {
        reply_standing(c);
    }
}

static void serve_fence(call *c) {
    uint64_t shard;
    ballot b;
    if (!fence_parse(c->argv[2], &shard, &b)) {
        call_fail(c, ERR_SYNTAX);
        return;
    }
    if (shard == node_ledger()->shard && b.by != node_own_id()) node_promise_ballot(b);
    replicas_check_quorum();
    reply_standing(c);
}

static void serve_takeover(call *c) {
    int64_t within_ms;
    if (!arg_int(c, 2, &within_ms)) return;
    if (role_is_replica() && within_ms > 0 && !takeover_is_possible()) {
        call_fail(c, "ERR This replica has no data of a master that confirms writes");
        return;
    }
    if (role_is_replica() && within_ms > 0) takeover_begin(within_ms, NULL);
    if (role_is_replica() && within_ms <= 0) takeover_cancel();
    reply_ok(c->reply);
}

static void serve_watched(call *c) {
    confirm_set_watched();
    reply_ok(c->reply);
}

bool confirm_serve_replconf(call *c) {
    static const struct {
        const char *option;
        command_handler *serve;
    } options[] = {
        {"follower", serve_follower}, {"fence", serve_fence}, {"takeover", serve_takeover}, {"watched", serve_watched}};
    for (size_t i = 0; confirm_is_on() && c->argc == 3 && !c->nested && i < countof(options); i++) {
        if (!arg_is(c, 1, options[i].option)) continue;
        if (gate_is_closed(GATE_LOADING)) {
            call_fail(c, "LOADING Redis is loading the dataset in memory");
        } else {
            options[i].serve(c);
        }
        return true;
    }
    return false;
}

/* INFO and settings */

static const char *state_name(void) {
    if (role_is_replica()) return ballot_compare(node_promise(), node_ledger()->term) > 0 ? "fenced" : "following";
    if (!node_is_serving()) return node_is_behind() ? "behind" : "stalled";
    if (confirm.is_overdue) return "overdue";
    return could_confirm() ? "confirming" : "too-few-replicas";
}

static void add_info(buf *out) {
    static const char *const member_states[] = {"joining", "counting", "leaving"};
    if (!confirm_is_on()) return;
    const ledger *l = node_ledger();
    buf_printf(out, "confirm_replicas:%" PRId64 "\r\nconfirm_state:%s\r\n", confirm_settings.replicas, state_name());
    if (!role_is_replica()) {
        buf_printf(out, "confirmed_offset:%" PRIu64 "\r\nconfirm_waiting_clients:%zu\r\n", confirm.confirmed_offset,
                   mark_keeper_count_waiting(&confirm.keeper));
    }
    buf_printf(out, "confirm_timeouts:%" PRIu64 "\r\nconfirm_watched:%d\r\n", confirm.timeouts, l->watched);
    buf_printf(out, "confirm_term:%" PRIu64 "\r\nconfirm_step:%" PRIu64 "\r\nconfirm_takeover:", l->term.number,
               l->step);
    takeover_describe(out);
    buf_add_text(out, "\r\n");
    for (size_t i = 0; i < l->count; i++) {
        buf_printf(out, "confirm_member%zu:ip=%s,port=%d,state=%s\r\n", i, l->members[i].host, l->members[i].port,
                   member_states[l->members[i].state]);
    }
}

static void reset_stats(void) { confirm.timeouts = 0; }

static setting own_settings[] = {
    {"confirm-replicas", SETTING_NUMBER(integer, &confirm_settings.replicas, "0", 0, MOST_MEMBERS / 2 - 1),
     .apply = apply_replica_count},
    {"confirm-timeout", SETTING_NUMBER(duration, &confirm_settings.timeout_ms, "5s", 1, INT32_MAX),
     .unit = MILLISECOND},
    {0},
};

const feature confirm_feature = {
    .settings = own_settings,
    INFO_PARTS(INFO_PART("Replication", add_info)),
    .setup = node_setup,
    .start = start,
    .tick = tick,
    .end_turn = end_turn,
    .reset_stats = reset_stats,
};
