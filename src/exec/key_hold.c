#include "exec/key_hold.h"

#include "exec/multi.h"

static chain holds;

void key_hold_begin(key_hold *hold, database *db, slice key) {
    *hold = (key_hold){.db = db, .key = key};
    chain_append(&holds, &hold->link);
    gate_set(GATE_KEY_HELD, true);
}

void key_hold_end(key_hold *hold) {
    chain_remove(&hold->link);
    gate_set(GATE_KEY_HELD, !chain_is_empty(&holds));
}

bool key_hold_covers(const database *db, slice key) {
    chain_each (link, &holds) {
        const key_hold *hold = container_of(link, key_hold, link);
        if (hold->db == db && slice_equal(hold->key, key)) return true;
    }
    return false;
}

typedef struct {
    key_visitor visitor;
    const database *db;
    const slice *argv;
    bool found;
} key_search;

static void check_key(key_visitor *visitor, size_t at, unsigned access) {
    key_search *search = container_of(visitor, key_search, visitor);
    search->found |= !(access & KEY_NOT_KEY) && key_hold_covers(search->db, search->argv[at]);
}

static void check_request(void *context, const request *r) {
    key_search *search = context;
    search->argv = r->argv;
    if (r->command->spec.flags & (CMD_WRITE | CMD_MAY_REPLICATE)) {
        command_visit_keys(r->command, r->argv, r->argc, &search->visitor);
    }
}

bool key_hold_stops(const client *c, const request *r) {
    key_search search = {.visitor = {check_key}, .db = c->db};
    if ((r->command->spec.flags & CMD_RUNS_QUEUE) && c->transaction) {
        multi_each_queued(c, check_request, &search);
    } else {
        check_request(&search, r);
    }
    return search.found;
}
