/* Confirmed writes and takeovers, as docs/confirmed-writes.md describes them and src/repl/confirm/ has them.
 *
 * Any action may come at any time or never, which covers delays, partitions and whatever Sentinel or the cluster elect.
 * NODES, NEEDED, WRITES, TAKEOVERS, RESTARTS and REVISIONS bound the search. Each of these takes one rule out, and must
 * give a counterexample:
 *
 *     NO_FENCE     a candidate reads the others' ledgers, but they promise nothing
 *     NO_TERMS     copies are compared by their step alone, as offsets would be
 *     NO_NEW_IDS   a node that has restarted still passes for the member that it was
 */

#define MOST_VERSIONS (2 + WRITES + TAKEOVERS + REVISIONS)
#define BIT(n) (1 << (n))
#define EVERY_NODE (BIT(NODES) - 1)
/* A node has one process at first and a second after its restart. These are sets of processes. */
#define PROCESS(node) BIT((node) + NODES * (restarted >> (node) & 1))
#define ALIVE ((EVERY_NODE & ~restarted) | restarted << NODES)
#define ADDRESSES(set) (((set) | (set) >> NODES) & EVERY_NODE)
#define BOTH_AT(addresses) ((addresses) | (addresses) << NODES)
#define LISTED(v) (version[v].joining | version[v].counting | version[v].leaving)
#define COUNT5(s) (((s) & 1) + ((s) >> 1 & 1) + ((s) >> 2 & 1) + ((s) >> 3 & 1) + ((s) >> 4 & 1))
#define COUNT(s) (COUNT5(s) + COUNT5((s) >> 5))
#ifdef NO_TERMS
#define FURTHER(a, b) (version[a].step > version[b].step)
#else
#define FURTHER(a, b) (version[a].term > version[b].term || (version[a].term == version[b].term && (a) > (b)))
#endif
#define SERVES(n) (has[n] && owner[version[has[n]].term] == PROCESS(n) && promised[n] == version[has[n]].term)
#define CONFIRMS(v, holders) \
    (COUNT((holders) & version[v].counting) > NEEDED || \
     (COUNT((holders) & LISTED(v)) > NEEDED && !(ADDRESSES(LISTED(v)) & ~ADDRESSES(holders))))

/* Data with its ledger. Version 0 is no data. */
typedef ledger {
    byte term, step, writes;
    short joining, counting, leaving;
};

/* One for each ballot. */
typedef attempt {
    byte candidate, answered, furthest;
    short witnesses;
    bool is_open;
};

ledger version[MOST_VERSIONS];
attempt bid[TAKEOVERS + 2];
byte has[NODES], promised[NODES];
short owner[TAKEOVERS + 2];
short holders[TAKEOVERS + 2];     /* who has acknowledged that term's latest version */
bool roster_confirmed[TAKEOVERS + 2];
byte confirmed_in[WRITES];        /* the term, or 0 */
byte versions = 2, ballots = 1, writes, restarts, revisions, restarted;

hidden byte a, b, v, w, t;
hidden short present, absent;

inline next_version(node, from, in_term) {
    v = versions;
    versions++;
    version[v].term = in_term;
    version[v].step = version[from].step + 1;
    version[v].writes = version[from].writes;
    version[v].joining = version[from].joining;
    version[v].counting = version[from].counting;
    version[v].leaving = version[from].leaving;
    has[node] = v;
    holders[in_term] = PROCESS(node);
}

/* The promise: whatever was confirmed in a term is in all data of later terms. */
inline check() {
    for (w : 0 .. WRITES - 1) {
        for (v : 1 .. versions - 1) {
            assert(!confirmed_in[w] || version[v].term <= confirmed_in[w] || version[v].writes & BIT(w));
        }
        skip;
    }
    skip;
}

inline write(master) {
    t = promised[master];
    w = has[master];
    next_version(master, w, t);
    version[v].writes = version[v].writes | BIT(writes);
    writes++;
}

/* `missing` is a node that does not follow the master, or NODES. */
#define PRESENT(missing) (ALIVE & ~BOTH_AT(BIT(missing) & EVERY_NODE))
#define MAY_ADVANCE(master, missing) (roster_confirmed[promised[master]] && CONFIRMS(has[master], PRESENT(missing)))
#define NEEDS_REVISION(master, missing) \
    (PRESENT(missing) & ~LISTED(has[master]) || \
     (MAY_ADVANCE(master, missing) && (LISTED(has[master]) != version[has[master]].counting || \
                                       (COUNT(version[has[master]].counting) > 2 * NEEDED + 1 && (missing) < NODES))))

inline revise(master, missing) {
    t = promised[master];
    w = has[master];
    present = PRESENT(missing);
    absent = version[w].counting & ~present;
    if
    :: COUNT(version[w].counting) <= 2 * NEEDED + 1 -> absent = absent & BOTH_AT(ADDRESSES(present));
    :: else
    fi;
    if
    :: MAY_ADVANCE(master, missing) ->
        next_version(master, w, t);
        version[v].counting = (version[w].counting & ~absent) | (version[w].joining & present);
        version[v].joining = version[w].leaving & present;
        version[v].leaving = absent | (version[w].joining & ~present);
    :: else -> next_version(master, w, t);
    fi;
    version[v].joining = version[v].joining | (present & ~LISTED(v));
    roster_confirmed[t] = false;
    revisions++;
}

#define MAY_FEED(master, node) \
    (SERVES(master) && promised[master] >= promised[node] && has[node] != has[master] && !FURTHER(has[node], has[master]))

inline feed(master, node) {
    t = promised[master];
    has[node] = has[master];
    promised[node] = t;
    holders[t] = holders[t] | PROCESS(node);
    if
    :: CONFIRMS(has[master], holders[t]) ->
        roster_confirmed[t] = true;
        for (w : 0 .. WRITES - 1) {
            if
            :: !confirmed_in[w] && version[has[master]].writes & BIT(w) -> confirmed_in[w] = t;
            :: else
            fi;
        }
        check();
    :: else
    fi;
}

/* A master does not fence itself, and counts itself only when it concludes. */
inline stand(node) {
    ballots++;
    bid[ballots].is_open = true;
    bid[ballots].candidate = node;
    if
    :: !SERVES(node) -> promised[node] = ballots;
    :: else
    fi;
}

#define MAY_FENCE(ballot, node) \
    (bid[ballot].is_open && (node) != bid[ballot].candidate && !(bid[ballot].answered & BIT(node)) && promised[node] < (ballot))

inline fence(ballot, node) {
    bid[ballot].answered = bid[ballot].answered | BIT(node);
    if
    :: has[node] ->
#ifndef NO_FENCE
        promised[node] = ballot;
#endif
        bid[ballot].witnesses = bid[ballot].witnesses | PROCESS(node);
        bid[ballot].furthest = (FURTHER(has[node], bid[ballot].furthest) -> has[node] : bid[ballot].furthest);
    :: else ->
#ifdef NO_NEW_IDS
        bid[ballot].witnesses = bid[ballot].witnesses | PROCESS(node);
#endif
        skip;
    fi;
}

#define OWN(ballot) has[bid[ballot].candidate]
#define BEST(ballot) (FURTHER(bid[ballot].furthest, OWN(ballot)) -> bid[ballot].furthest : OWN(ballot))
#define MAY_BEGIN(ballot) \
    (bid[ballot].is_open && promised[bid[ballot].candidate] <= (ballot) && \
     (COUNT(LISTED(BEST(ballot)) & ~(bid[ballot].witnesses | PROCESS(bid[ballot].candidate))) <= NEEDED || \
      !(ADDRESSES(LISTED(BEST(ballot))) & ~(bid[ballot].answered | BIT(bid[ballot].candidate)))))

inline close(ballot) {
    bid[ballot].is_open = false;
    bid[ballot].candidate = 0;
    bid[ballot].answered = 0;
    bid[ballot].furthest = 0;
    bid[ballot].witnesses = 0;
}

inline begin_term(ballot) {
    b = bid[ballot].candidate;
    w = BEST(ballot);
    next_version(b, w, ballot);
    promised[b] = ballot;
    owner[ballot] = PROCESS(b);
    close(ballot);
    check();
}

/* It comes back with its data or with none, and in either case without its promise. */
inline restart(node, keeps_data) {
    restarts++;
#ifndef NO_NEW_IDS
    restarted = restarted | BIT(node);
#endif
    has[node] = (keeps_data -> has[node] : 0);
    promised[node] = version[has[node]].term;
    for (t : 1 .. TAKEOVERS + 1) {
        if
        :: bid[t].is_open && bid[t].candidate == node -> close(t);
        :: else
        fi;
    }
    skip;
}

/* Each line is one choice of nodes. The first candidate is node 0 or 1, which by symmetry loses nothing. */
#define PAIR(x, y) \
    :: d_step { (x) < NODES && (y) < NODES && (x) != (y) && MAY_FEED((x) % NODES, (y) % NODES) -> feed((x) % NODES, (y) % NODES) } \
    :: d_step { (x) < NODES && (y) < NODES && revisions < REVISIONS && SERVES((x) % NODES) && \
                NEEDS_REVISION((x) % NODES, ((x) == (y) -> NODES : (y))) -> a = ((x) == (y) -> NODES : (y)); revise((x) % NODES, a) }
#define BY_BALLOT(ballot, x) :: d_step { (x) < NODES && MAY_FENCE(ballot, (x) % NODES) -> fence(ballot, (x) % NODES) }
#define NODE(x) \
    PAIR(x, 0) PAIR(x, 1) PAIR(x, 2) PAIR(x, 3) PAIR(x, 4) BY_BALLOT(2, x) BY_BALLOT(3, x) \
    :: d_step { (x) < NODES && writes < WRITES && SERVES((x) % NODES) -> write((x) % NODES) } \
    :: d_step { (x) < NODES && (x) <= ballots && ballots <= TAKEOVERS && has[(x) % NODES] -> stand((x) % NODES) } \
    :: d_step { (x) < NODES && restarts < RESTARTS && !(restarted & BIT(x)) -> restart((x) % NODES, true) } \
    :: d_step { (x) < NODES && restarts < RESTARTS && !(restarted & BIT(x)) -> restart((x) % NODES, false) }

init {
    d_step {
        version[1].term = 1;
        version[1].counting = EVERY_NODE;
        owner[1] = BIT(0);
        roster_confirmed[1] = true;
        for (a : 0 .. NODES - 1) {
            has[a] = 1;
            promised[a] = 1;
        }
        skip;
    }
end:
    do
    NODE(0) NODE(1) NODE(2) NODE(3) NODE(4)
    :: d_step { MAY_BEGIN(2) -> begin_term(2) }
    :: d_step { MAY_BEGIN(3) -> begin_term(3) }
    od;
}
