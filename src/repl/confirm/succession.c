#include "repl/confirm/succession.h"

typedef struct {
    const testimony *heard;
    size_t count;
    const ballot *fence;
} hearing;

/* A node that was promoted by hand, and that nobody has followed, has merely left. */
static bool is_of_shard(const hearing *h, const testimony *t) {
    const standing *own = h->heard[0].said;
    return t->said && t->said->ledger.shard == own->ledger.shard && (t->said->ledger.count || t->said == own);
}

static bool is_bound(const hearing *h, const testimony *t) {
    return is_of_shard(h, t) && (!h->fence || ballot_compare(t->said->promised, *h->fence) == 0);
}

static bool is_further(const standing *a, const standing *b) {
    int order = ledger_compare(&a->ledger, &b->ledger);
    return order ? order > 0 : a->offset > b->offset;
}

typedef enum { UNHEARD, REPLACED, WITNESS } presence;

/* A node of another shard, or of none, is not fenced: it is no longer the member that was at its address. */
static presence presence_of(const hearing *h, const member *m) {
    presence found = UNHEARD;
    for (const testimony *t = h->heard; t < h->heard + h->count; t++) {
        bool at_address = t->host && member_is_at(m, t->host, t->port);
        if ((is_bound(h, t) && t->said->id == m->id) || (at_address && t->stock_is_behind)) return WITNESS;
        if (at_address && t->said && (is_bound(h, t) || !is_of_shard(h, t))) found = REPLACED;
    }
    return found;
}

/* Each of these took the data from that term's master before it promised anything later, as that master itself did. */
static bool is_settled(const hearing *h, const ledger *furthest) {
    const member *master = ledger_find(furthest, furthest->term.by);
    size_t holders = master && master->state == MEMBER_COUNTING;
    for (const member *m = furthest->members; m < furthest->members + furthest->count; m++) {
        bool holds = false;
        for (const testimony *t = h->heard; t < h->heard + h->count; t++) {
            holds |= is_bound(h, t) && t->said->id == m->id && !t->said->handed &&
                     ledger_compare(&t->said->ledger, furthest) == 0;
        }
        holders += holds && m != master && m->state == MEMBER_COUNTING;
    }
    return holders > furthest->needed;
}

/* A confirmed write is on more than `needed` members, so with no more than that many missing, a witness has it. And if
 * all have answered, it is among them unless more than `needed` have lost their data. */
conclusion succession_conclude(const testimony *heard, size_t count, const ballot *fence) {
    hearing h = {heard, count, fence};
    conclusion c = {0};
    for (size_t i = 0; i < count; i++) {
        const standing *s = heard[i].said;
        if (!is_of_shard(&h, &heard[i])) continue;
        if (ballot_compare(s->promised, c.highest) > 0) c.highest = s->promised;
        if (is_bound(&h, &heard[i]) && is_further(s, heard[c.furthest].said)) c.furthest = i;
        c.someone_serves |= s->serving && s->id != heard[0].said->id;
        c.someone_bids |= s->bidding && s->id != heard[0].said->id;
    }
    const ledger *furthest = &heard[c.furthest].said->ledger;
    bool all_answered = true;
    for (size_t i = 0; i < furthest->count; i++) {
        presence p = presence_of(&h, &furthest->members[i]);
        c.missing += p != WITNESS;
        all_answered &= p != UNHEARD;
    }
    /* A roster that was too short to confirm anything may have grown since, unless this node is its author. */
    bool is_own = furthest->term.by == heard[0].said->id;
    if (furthest->count > furthest->needed || is_own) {
        c.enough = c.missing <= furthest->needed || all_answered;
    } else {
        c.enough = furthest->count && all_answered;
    }
    c.settled = is_settled(&h, furthest);
    return c;
}
