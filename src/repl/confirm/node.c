#include "repl/confirm/node.h"

#include <inttypes.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/mem.h"
#include "base/random.h"
#include "exec/commit.h"
#include "exec/role.h"
#include "rdb/notes.h"
#include "repl/confirm/succession.h"
#include "repl/history.h"
#include "repl/repl.h"
#include "repl/replicas.h"
#include "repl/upstream.h"

/* After its version, a note is one of these letters and its text. */
enum { NOTE_LEDGER = 'L', NOTE_STEP = 'S' };

confirm_setting_values confirm_settings;

static struct {
    member_id id;
    size_t part; /* of the keyspace, which holds the ledger */
    ballot promised, handed_in, seen_in_follower;
    bool bidding, behind, saw_fence, has_complained;
    member followed; /* the address of the master that it last accepted */
} node;

static uint64_t draw_id(void) {
    uint64_t id;
    random_secret(&id, sizeof id);
    return id | 1;
}

static ledger *ledger_in(keyspace *k) {
    if (!k->parts[node.part]) k->parts[node.part] = mem_zalloc(sizeof(ledger));
    return k->parts[node.part];
}

member_id node_own_id(void) { return node.id; }
ledger *node_ledger(void) { return ledger_in(&live_keyspace); }
void node_set_bidding(bool on) { node.bidding = on; }

ballot node_promise(void) {
    return ballot_compare(node.promised, node_ledger()->term) > 0 ? node.promised : node_ledger()->term;
}

bool node_is_serving(void) {
    ballot term = node_ledger()->term;
    return !role_is_replica() && term.by == node.id && ballot_compare(node.promised, term) <= 0;
}

/* A replica that lacks a write vouches for nothing, like one that has restarted empty. */
void node_get_standing(standing *s) {
    const repl_position *position = role_is_replica() ? upstream_position() : NULL;
    *s = (standing){.id = node.id,
                    .promised = node_promise(),
                    .offset = position ? position->offset : 0,
                    .serving = node_is_serving(),
                    .bidding = node.bidding,
                    .handed = ballot_compare(node.handed_in, node_ledger()->term) > 0,
                    .ledger = *node_ledger()};
    if (!role_is_replica() && history_is_shared()) s->offset = history_offset();
    if (role_is_replica() && fitness_has_gap()) {
        s->id = ~node.id;
        s->offset = s->ledger.step = s->ledger.term.number = 0;
    }
}

/* Notes */

static void write_notes(note_writer *w) {
    const ledger *l = live_keyspace.parts[node.part];
    if (!l || !l->shard) return;
    buf_add_char(&w->bytes, NOTE_LEDGER);
    ledger_format(l, &w->bytes);
}

static const char *apply_notes(keyspace *into, slice note) {
    static const char damaged[] = "the ledger of confirmed writes is damaged";
    if (note.len < 2) return damaged;
    slice text = slice_from(note, 2);
    if (note.ptr[1] == NOTE_STEP) {
        uint64_t step;
        if (!num_parse_u64(text, &step) || step > INT64_MAX) return damaged;
        if (into) ledger_in(into)->step = step;
        return NULL;
    }
    ledger parsed;
    if (note.ptr[1] != NOTE_LEDGER || !ledger_parse(text, &parsed)) return damaged;
    if (into) *ledger_in(into) = parsed;
    return NULL;
}

static const server_notes notes = {.kind = {"ledger", 1}, .write = write_notes, .apply = apply_notes};

void node_setup(void) {
    node.id = draw_id();
    node.part = keyspace_define_part(mem_free);
    notes_define(&notes);
}

static void publish(char letter, bool holds_readers) {
    static buf note;
    ledger *l = node_ledger();
    l->step++;
    note.len = 0;
    note_begin_echo(&note, &notes.kind, NULL);
    buf_add_char(&note, letter);
    if (letter == NOTE_STEP) buf_end_at(&note, num_format_u64(buf_room(&note, NUM_INT_SIZE), l->step));
    if (letter == NOTE_LEDGER) ledger_format(l, &note);
    if (!journal_wants_effects()) return;
    resp_add_command(journal_begin_server_effect(holds_readers), WORDS(SLICE("ECHO"), buf_slice(&note)));
    commit_effects_to_replicas();
}

void node_publish_ledger(bool holds_readers) { publish(NOTE_LEDGER, holds_readers); }
void node_publish_step(void) { publish(NOTE_STEP, false); }

/* Terms */

ballot node_next_ballot(ballot highest) {
    if (ballot_compare(node_promise(), highest) > 0) highest = node_promise();
    if (ballot_compare(node.seen_in_follower, highest) > 0) highest = node.seen_in_follower;
    return succession_ballot(highest, node.id, clock_now());
}

void node_begin_term(ballot b, bool holds_readers) {
    node_ledger()->term = b;
    node.behind = node.saw_fence = false;
    if (holds_readers && !history_is_shared()) history_begin(); /* or nothing would take the write */
    node_publish_ledger(holds_readers);
}

void node_begin_term_by_hand(bool keeps_roster) {
    ledger *l = node_ledger();
    if (!l->shard || !keeps_roster) {
        *l = (ledger){.shard = l->shard ? l->shard : draw_id(),
                      .term = l->term,
                      .step = l->step,
                      .needed = (uint64_t)confirm_settings.replicas};
    }
    node_begin_term(node_next_ballot((ballot){0}), false);
}

void node_forget_shard(void) {
    bool had_one = node_ledger()->shard != 0;
    *node_ledger() = (ledger){0};
    node.id = draw_id();
    node.promised = node.handed_in = node.seen_in_follower = (ballot){0};
    node.followed.port = 0;
    node.behind = node.saw_fence = false;
    if (had_one && !role_is_replica()) node_publish_ledger(false);
}

void node_promise_ballot(ballot b) {
    if (ballot_compare(b, node_promise()) <= 0) return;
    node.promised = b;
    if (b.by != node.id) log_warning("Fenced for a failover: this node takes no more writes of the current term");
    repl_renew_links();
}

bool node_is_fenced_for(member_id follower) {
    return follower == node.promised.by && ballot_compare(node.promised, node_ledger()->term) > 0;
}

bool node_is_behind(void) { return node.behind; }

void node_note_behind(const char *witness) {
    if (!node.behind) {
        log_warning("This master lacks writes that %s has, and that may have been confirmed. It refuses reads and "
                    "writes until it is made a replica. REPLICAOF NO ONE here would give those writes up.",
                    witness);
    }
    node.behind = true;
}

/* Handshakes */

static bool master_is_at(const member *m) { return member_is_at(m, settings.master_host, (int)settings.master_port); }

/* Whether the master's address is one at which this shard is expected. Any other means that the operator wants other
 * data here. Where nothing fences, every REPLICAOF is the operator's, or a stock Sentinel's, and is obeyed. */
static bool expects_own_shard(void) {
    const ledger *l = node_ledger();
    bool expected = master_is_at(&node.followed);
    for (size_t i = 0; i < l->count && (l->watched || !node.followed.port); i++)
        expected |= master_is_at(&l->members[i]);
    return l->count && expected;
}

void node_introduce(buf *out) {
    standing own;
    node_get_standing(&own);
    own.id = node.id;
    buf_add_char(out, expects_own_shard() ? '1' : '0');
    standing_format(&own, out);
}

static const char *objection_to(const standing *master) {
    const ledger *own = node_ledger();
    bool same_shard = master && master->ledger.shard == own->shard;
    if (!expects_own_shard() && !(same_shard && own->watched)) return NULL;
    if (!same_shard) return "has lost its data, or does not confirm writes";
    if (ledger_compare(&master->ledger, own) < 0) return "lacks writes that this replica has";
    bool hands_over =
        node.bidding && node.promised.by == node.id && ballot_compare(master->promised, node.promised) == 0;
    if (hands_over) node.handed_in = node.promised;
    return hands_over || ballot_compare(master->ledger.term, node_promise()) >= 0
               ? NULL
               : "is of a term that this replica has been fenced against";
}

bool node_may_follow(slice answer) {
    standing master;
    bool has_standing = slice_starts_with(answer, SLICE("+")) && standing_parse(slice_from(answer, 1), &master);
    if (slice_starts_with(answer, SLICE("-LOADING"))) return false;
    const char *objection = objection_to(has_standing ? &master : NULL);
    if (objection && !node.has_complained) {
        log_warning("Refusing to synchronize with the master, which %s. To follow it all the same, and lose those "
                    "writes, set confirm-replicas to 0 here.",
                    objection);
    }
    node.has_complained = objection != NULL;
    if (objection) return false;
    uint64_t shard = node_ledger()->shard;
    if (shard && (!has_standing || master.ledger.shard != shard)) {
        node_forget_shard();
        return false; /* it has introduced itself as a node that it no longer is */
    }
    if (!node.bidding) {
        node.promised = has_standing ? master.ledger.term : (ballot){0};
        node.followed.port =
            address_copy(node.followed.host, slice_of(settings.master_host)) ? (int)settings.master_port : 0;
    }
    return true;
}

static bool has_counting_member(const ledger *l) {
    for (size_t i = 0; i < l->count; i++) {
        if (l->members[i].state != MEMBER_JOINING) return true;
    }
    return false;
}

/* A master that has restarted empty has founded a shard of its own. If nothing is confirmed in that yet, it goes back
 * to the real one, as a member with no data. */
static void rejoin(const ledger *real) {
    ledger *own = node_ledger();
    *own = *real;
    own->term = (ballot){0};
    own->step = 0;
    node_note_behind("a replica");
    replicas_drop_all();
    replicas_check_quorum();
}

bool node_meet_follower(slice introduction, standing *theirs) {
    if (introduction.len == 0 || !standing_parse(slice_from(introduction, 1), theirs)) return false;
    const ledger *own = node_ledger();
    if (role_is_replica()) return true;
    if (theirs->ledger.shard == own->shard) {
        node.saw_fence |= ballot_compare(theirs->promised, own->term) > 0;
        if (ballot_compare(theirs->promised, node.seen_in_follower) > 0) node.seen_in_follower = theirs->promised;
    } else if (introduction.ptr[0] == '1' && !has_counting_member(own) && has_counting_member(&theirs->ledger)) {
        rejoin(&theirs->ledger);
    }
    return true;
}

bool node_take_sign_of_fence(void) {
    bool saw = node.saw_fence;
    node.saw_fence = false;
    return saw;
}
