#include "client/watch.h"

#include "base/clock.h"
#include "base/mem.h"
#include "client/key_index.h"
#include "db/journal.h"
#include "types/hash.h"

typedef struct {
    key_record record;
    chain watchers;
} watched_key;

/* One client's watch on one key, and the rest of that client's watches. */
typedef struct watch_list {
    struct watch_list *next;
    chain link;
    client *client;
    watched_key *key;
    bool existed, had_expired; /* when the watch began */
    int64_t holds_until;       /* the first expiry of the key or of one of its fields */
} watcher;

static key_index watched;

static watcher *watcher_at(chain *link) { return container_of(link, watcher, link); }

/* Either list would tell, so the search ends with the shorter. */
static size_t cost_of(const watched_key *key) { return sizeof(watcher) + sizeof *key + key->record.key.len; }

static bool is_watching(const client *c, const watched_key *key) {
    chain *link = chain_first(&key->watchers);
    for (const watcher *own = c->watches; own && link; own = own->next, link = chain_next(&key->watchers, link)) {
        if (own->key == key || watcher_at(link)->client == c) return true;
    }
    return false;
}

static int64_t first_expiry(const database *db, const object *o) {
    int64_t own = db_expiry(db, o) == NO_EXPIRY ? INT64_MAX : db_expiry(db, o);
    int64_t of_field = o->type == TYPE_HASH ? hash_next_expiry(object_value(o)) : INT64_MAX;
    return of_field < clock_now() ? own : min_i64(own, of_field);
}

void watch_key(client *c, slice key) {
    const object *o = db_find_raw(c->db, key);
    bool exists = o && !db_has_expired(c->db, o);

    watched_key *target = key_index_obtain(&watched, c->db, key, sizeof *target);
    if (is_watching(c, target)) return;
    watcher *w = mem_alloc(sizeof *w);
    *w = (watcher){.next = c->watches,
                   .client = c,
                   .key = target,
                   .existed = exists,
                   .had_expired = o && !exists,
                   .holds_until = exists ? first_expiry(c->db, o) : INT64_MAX};
    chain_append(&target->watchers, &w->link);
    c->watches = w;
    c->interest_bytes += cost_of(target);
    journal_listen_for(SIGNAL_WATCH, true);
}

void watch_forget(client *c) {
    while (c->watches) {
        watcher *w = c->watches;
        c->watches = w->next;
        chain_remove(&w->link);
        c->interest_bytes -= cost_of(w->key);
        if (chain_is_empty(&w->key->watchers)) key_index_drop(&watched, &w->key->record);
        mem_free(w);
    }
    c->flags &= ~(uint32_t)CLIENT_WATCH_TRIPPED;
    journal_listen_for(SIGNAL_WATCH, watched.count > 0);
}

void watch_signal_key(database *db, slice key) {
    watched_key *target = key_index_find(&watched, db, key);
    if (!target) return;
    chain_each (link, &target->watchers) {
        watcher *w = watcher_at(link);
        /* The removal of what the client could no longer see changes nothing for it. */
        if (!w->had_expired || db_find_raw(db, key)) w->client->flags |= CLIENT_WATCH_TRIPPED;
        w->had_expired = false;
    }
}

bool watch_is_tripped(const client *c) {
    for (const watcher *w = c->watches; w; w = w->next) {
        if (w->holds_until < clock_now()) return true;
    }
    return c->flags & CLIENT_WATCH_TRIPPED;
}

static void trip_if_ever_present(void *record) {
    watched_key *target = record;
    const object *o = db_find_raw(target->record.db, target->record.key);
    bool exists = o && !db_has_expired(target->record.db, o);
    chain_each (link, &target->watchers) {
        if (exists || watcher_at(link)->existed) watcher_at(link)->client->flags |= CLIENT_WATCH_TRIPPED;
    }
}

void watch_signal_db(database *db) { key_index_each(&watched, db, trip_if_ever_present); }

size_t watch_count_of(const client *c) {
    size_t count = 0;
    for (const watcher *w = c->watches; w; w = w->next) count++;
    return count;
}

size_t watch_key_count(void) { return watched.count; }
