#include "confirm_model.h"

#include "base/random.h"
#include "repl/confirm/succession.h"

confirm_model model;

/* Writes form a tree, and a node's data is a path from the root. */
typedef struct {
    int32_t parent;
    uint64_t shard, step;
    ballot term;
    bool is_confirmed;
} model_write;

#define each_node(n) for (model_node * (n) = model.nodes; (n) < model.nodes + model.count; (n)++)

static model_write *write_at(int32_t index) { return (model_write *)(void *)model.writes.data + index; }
static int32_t write_count(void) { return (int32_t)(model.writes.len / sizeof(model_write)); }
static int index_of(const model_node *n) { return (int)(n - model.nodes); }
static bool is_master(const model_node *n) { return n->master == MODEL_NO_MASTER; }
static bool share_shard(const model_node *a, const model_node *b) {
    return a->self.ledger.shard == b->self.ledger.shard;
}

static bool are_in_touch(const model_node *a, const model_node *b) {
    return a->is_up && b->is_up && share_shard(a, b) && model.reach(index_of(a), index_of(b));
}

static bool is_serving(const model_node *n) {
    const standing *s = &n->self;
    return n->is_up && is_master(n) && s->ledger.term.by == s->id && ballot_compare(s->promised, s->ledger.term) == 0;
}

static bool follows(const model_node *n, const model_node *master) {
    return n->master == index_of(master) && are_in_touch(n, master) && is_serving(master) &&
           ballot_compare(master->self.ledger.term, n->self.promised) >= 0 &&
           ledger_compare(&master->self.ledger, &n->self.ledger) >= 0;
}

bool model_is_following(int node) {
    const model_node *n = &model.nodes[node];
    return !is_master(n) && follows(n, &model.nodes[n->master]);
}

bool model_counts_as_down(int node) {
    const model_node *own = &model.nodes[node];
    bool is_down = is_master(own) && !is_serving(own);
    each_node (n) is_down &= !(is_serving(n) && are_in_touch(own, n));
    return is_down;
}

/* With a `step`, only the replicas that have come that far. */
static void take_attendance(const model_node *master, uint64_t step, attendance *a) {
    a->count = 0;
    each_node (n) {
        const ledger *l = &n->self.ledger;
        bool has_it = !step || (ballot_compare(l->term, master->self.ledger.term) == 0 && l->step >= step);
        if (n != master && !(follows(n, master) && has_it)) continue;
        a->nodes[a->count++] = (member){.id = n->self.id, .host = "node", .port = 1 + index_of(n)};
    }
}

static bool is_confirmed(const model_node *master, uint64_t step) {
    attendance holders;
    take_attendance(master, step > master->roster_step ? step : master->roster_step, &holders);
    return ledger_is_confirmed_by(&master->self.ledger, &holders);
}

bool model_confirms(int node) { return is_serving(&model.nodes[node]) && is_confirmed(&model.nodes[node], 0); }

static void publish_roster(model_node *n) {
    n->roster_step = ++n->self.ledger.step;
    n->roster_confirmed = false;
}

static void begin_term(model_node *n, ballot b) {
    n->self.promised = n->self.ledger.term = b;
    n->master = MODEL_NO_MASTER;
    n->bid = BID_NONE;
    publish_roster(n);
}

static void serve(model_node *n, bool takes_writes) {
    ledger *l = &n->self.ledger;
    attendance present;
    n->roster_confirmed |= is_confirmed(n, 0);
    for (model_write *w = write_at(n->newest_write); !w->is_confirmed; w = write_at(w->parent)) {
        if (ballot_compare(w->term, l->term) != 0) break;
        w->is_confirmed = is_confirmed(n, w->step);
    }
    take_attendance(n, 0, &present);
    if (ledger_revise(l, &present, n->roster_confirmed, (uint32_t)random_next())) publish_roster(n);
    if (!takes_writes || !ledger_is_confirmed_by(l, &present)) return;
    model_write added = {.parent = n->newest_write, .shard = l->shard, .step = ++l->step, .term = l->term};
    n->newest_write = write_count();
    buf_add(&model.writes, &added, sizeof added);
}

static void copy_data(model_node *to, const model_node *from) {
    to->self.ledger = from->self.ledger;
    to->newest_write = from->newest_write;
    if (ballot_compare(to->self.ledger.term, to->self.promised) > 0) to->self.promised = to->self.ledger.term;
}

static conclusion ask_around(model_node *own, const model_node **furthest) {
    standing own_standing = own->self;
    testimony heard[MODEL_NODES] = {{.host = "node", .port = 1 + index_of(own), .said = &own_standing}};
    size_t count = 1;
    bool is_fencing = own->bid == BID_FENCING;
    each_node (n) {
        if (n == own || !are_in_touch(own, n)) continue;
        if (is_fencing && ballot_compare(own->ballot, n->self.promised) > 0 && random_below(2)) {
            n->self.promised = own->ballot;
        }
        n->self.serving = is_serving(n);
        n->self.bidding = n->bid == BID_FENCING;
        heard[count++] = (testimony){.host = "node", .port = 1 + index_of(n), .said = &n->self};
    }
    if (is_fencing && ballot_compare(own->ballot, own_standing.promised) > 0) own_standing.promised = own->ballot;
    conclusion c = succession_conclude(heard, count, is_fencing ? &own->ballot : NULL);
    *furthest = &model.nodes[heard[c.furthest].port - 1];
    return c;
}

static void bid(model_node *n, int64_t now) {
    const model_node *furthest;
    conclusion c = ask_around(n, &furthest);
    bool is_later_term = ballot_compare(furthest->self.ledger.term, n->self.ledger.term) > 0;
    if (is_master(n) && furthest != n) {
        if (ballot_compare(furthest->self.ledger.term, n->self.promised) > 0) {
            n->self.promised = furthest->self.ledger.term;
        }
        n->bid = BID_ASKING;
    } else if (now > n->bid_until || (c.someone_serves && is_later_term)) {
        n->bid = BID_NONE;
    } else if (n->bid == BID_FENCING && ballot_compare(c.highest, n->ballot) > 0) {
        n->bid = BID_ASKING;
    } else if (!c.enough || (n->bid == BID_ASKING && c.someone_bids && is_master(n))) {
        return;
    } else if (n->bid == BID_ASKING) {
        n->ballot = succession_ballot(c.highest, n->self.id, now);
        n->bid = BID_FENCING;
        if (!is_master(n)) n->self.promised = n->ballot;
    } else if (furthest != n) {
        copy_data(n, furthest);
    } else {
        begin_term(n, n->ballot);
    }
}

static bool sees_fence(const model_node *master) {
    bool sees = false;
    each_node (n) {
        sees |= n->master == index_of(master) && are_in_touch(n, master) &&
                ballot_compare(n->self.promised, master->self.ledger.term) > 0;
    }
    return sees;
}

bool model_step(int node, bool takes_writes, int64_t now) {
    model_node *n = &model.nodes[node];
    bool was_master = is_master(n);
    if (was_master && (!is_serving(n) || sees_fence(n))) model_take_over(node, INT64_MAX);
    if (n->bid) bid(n, now);
    if (is_serving(n)) serve(n, takes_writes);
    if (model_is_following(node) && random_below(2)) copy_data(n, &model.nodes[n->master]);
    return is_master(n) && !was_master;
}

void model_take_over(int node, int64_t until) {
    model_node *n = &model.nodes[node];
    n->bid_until = until;
    if (!n->bid) n->bid = BID_ASKING;
}

void model_follow(int node, int master, int64_t now) {
    model_node *n = &model.nodes[node];
    if (n->master == master) return;
    n->master = master;
    n->bid = BID_NONE;
    if (!is_master(n)) return;
    n->self.ledger.count = 0;
    begin_term(n, succession_ballot(n->self.promised, n->self.id, now));
}

void model_stop(int node) {
    model.nodes[node].is_up = false;
    model.nodes[node].bid = BID_NONE;
}

void model_start(int node) {
    model_node *n = &model.nodes[node];
    n->is_up = true;
    n->self.id = ++model.last_id;
    n->self.promised = n->self.ledger.term;
}

void model_wipe(int node) {
    model_node *own = &model.nodes[node];
    size_t wiped = 0;
    each_node (n) wiped += share_shard(n, own) && !n->self.ledger.term.number;
    if (wiped >= own->self.ledger.needed) return;
    own->self.ledger.term = (ballot){0};
    own->self.ledger.step = 0;
    own->newest_write = 0;
}

size_t model_kept_writes(int node) {
    size_t kept = 0;
    for (int32_t i = model.nodes[node].newest_write; i > 0; i = write_at(i)->parent) kept += write_at(i)->is_confirmed;
    return kept;
}

size_t model_lost_writes(int node) {
    size_t confirmed = 0;
    for (int32_t i = 1; i < write_count(); i++) {
        confirmed += write_at(i)->is_confirmed && write_at(i)->shard == model.nodes[node].self.ledger.shard;
    }
    return confirmed - model_kept_writes(node);
}

void model_begin(size_t nodes, size_t shards, uint64_t needed, bool (*reach)(int a, int b)) {
    model = (confirm_model){.count = nodes, .reach = reach};
    buf_add(&model.writes, &(model_write){.is_confirmed = true}, sizeof(model_write));
    for (size_t i = 0; i < nodes; i++) {
        model_node *n = &model.nodes[i];
        n->master = (int)(i % shards);
        n->self.ledger = (ledger){.shard = 1 + i % shards, .needed = needed, .watched = true};
        model_start((int)i);
        if (i < shards) begin_term(n, (ballot){1, n->self.id});
    }
}

void model_end(void) {
    buf_free(&model.writes);
    model.count = 0;
}
