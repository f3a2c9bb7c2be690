#include "client/mark.h"

#include "client/client.h"

commit_mark mark_safe = UINT64_MAX;

static chain keepers;

static void find_safe_mark(void) {
    mark_safe = UINT64_MAX;
    chain_each (link, &keepers) {
        commit_mark reached = container_of(link, mark_keeper, link)->reached;
        if (reached < mark_safe) mark_safe = reached;
    }
}

void mark_keeper_add(mark_keeper *keeper) {
    if (chain_is_linked(&keeper->link)) return;
    chain_append(&keepers, &keeper->link);
    keeper->reached = journal_committed_mark();
    find_safe_mark();
}

void mark_keeper_remove(mark_keeper *keeper) {
    chain_remove(&keeper->link);
    find_safe_mark();
}

void mark_keeper_reach(mark_keeper *keeper, commit_mark mark) {
    if (mark <= keeper->reached) return;
    keeper->reached = mark;
    find_safe_mark();
}

static size_t visit_waiting(const mark_keeper *keeper, void (*visit)(client *c)) {
    size_t count = 0;
    if (keeper->reached == journal_committed_mark()) return 0;
    chain_each (link, client_list()) {
        client *c = client_in_list(link);
        if (c->mark <= keeper->reached || !c->reply.out.len || (c->flags & CLIENT_CLOSING)) continue;
        if (visit) visit(c);
        count++;
    }
    return count;
}

size_t mark_keeper_count_waiting(const mark_keeper *keeper) { return visit_waiting(keeper, NULL); }
size_t mark_keeper_close_waiting(const mark_keeper *keeper) { return visit_waiting(keeper, client_close); }

void mark_keeper_give_up(mark_keeper *keeper) {
    mark_keeper_close_waiting(keeper);
    mark_keeper_reach(keeper, journal_committed_mark());
}
