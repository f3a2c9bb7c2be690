#include "repl/confirm/ledger.h"

#include <strings.h>

static int compare_numbers(uint64_t a, uint64_t b) { return (a > b) - (a < b); }

int ballot_compare(ballot a, ballot b) {
    return a.number != b.number ? compare_numbers(a.number, b.number) : compare_numbers(a.by, b.by);
}

int ledger_compare(const ledger *a, const ledger *b) {
    int by_term = ballot_compare(a->term, b->term);
    return by_term ? by_term : compare_numbers(a->step, b->step);
}

static const member *find_by_id(const member *members, size_t count, member_id id) {
    for (size_t i = 0; i < count; i++) {
        if (members[i].id == id) return &members[i];
    }
    return NULL;
}

const member *ledger_find(const ledger *l, member_id id) { return find_by_id(l->members, l->count, id); }
bool member_is_at(const member *m, const char *host, int port) {
    return m->port == port && strcasecmp(m->host, host) == 0;
}

static bool attends(const attendance *a, const member *m) { return find_by_id(a->nodes, a->count, m->id) != NULL; }

/* Another process at a member's address shows that the member is dead, and not just out of reach. */
static bool is_replaced(const attendance *a, const member *m) {
    for (size_t i = 0; i < a->count; i++) {
        if (a->nodes[i].id != m->id && member_is_at(m, a->nodes[i].host, a->nodes[i].port)) return true;
    }
    return false;
}

/* The second way is for a shard's first writes, and for when restarts have left too few members that count: if every
 * member is here or dead, no other master can exist. */
bool ledger_is_confirmed_by(const ledger *l, const attendance *holders) {
    size_t listed = 0, counting = 0, unaccounted = 0;
    for (const member *m = l->members; m < l->members + l->count; m++) {
        bool holds = attends(holders, m);
        listed += holds;
        counting += holds && m->state == MEMBER_COUNTING;
        unaccounted += !holds && !is_replaced(holders, m);
    }
    return counting > l->needed || (listed > l->needed && (!unaccounted || !l->watched));
}

static size_t count_in_state(const ledger *l, member_state state) {
    size_t count = 0;
    for (size_t i = 0; i < l->count; i++) count += l->members[i].state == state;
    return count;
}

/* A member that is only out of reach stays while it is needed to outlast the loss of `needed` others. */
static bool may_be_spared(const ledger *l) {
    return !l->watched || count_in_state(l, MEMBER_COUNTING) > 2 * l->needed + 1;
}

static bool advance_members(ledger *l, const attendance *present, uint32_t long_gone) {
    bool changed = false;
    for (size_t i = l->count; i-- > 0;) {
        member *m = &l->members[i];
        member_state before = m->state;
        if (attends(present, m)) {
            m->state = before == MEMBER_LEAVING ? MEMBER_JOINING : MEMBER_COUNTING;
        } else if (before == MEMBER_LEAVING) {
            memmove(m, m + 1, (--l->count - i) * sizeof *m);
            changed = true;
            continue;
        } else if (before == MEMBER_JOINING || is_replaced(present, m) || ((long_gone >> i & 1) && may_be_spared(l))) {
            m->state = MEMBER_LEAVING;
        }
        changed |= m->state != before;
    }
    return changed;
}

bool ledger_revise(ledger *l, const attendance *present, bool roster_confirmed, uint32_t long_gone) {
    bool changed = roster_confirmed && ledger_is_confirmed_by(l, present) && advance_members(l, present, long_gone);
    for (size_t i = 0; i < present->count && l->count < MOST_MEMBERS; i++) {
        if (ledger_find(l, present->nodes[i].id)) continue;
        l->members[l->count] = present->nodes[i];
        l->members[l->count++].state = MEMBER_JOINING;
        changed = true;
    }
    return changed;
}
