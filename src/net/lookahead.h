/* Loads what a batch of parsed requests will touch, while the earlier ones run. Each stage reads what the one before it
 * has fetched: the key's bucket, its object, its value, and that value's parts. */
#pragma once

#include "db/db.h"
#include "exec/command.h"

/* How many requests ahead each stage is. All at once, the loads would only queue. */
enum { OBJECTS_AHEAD = 10, VALUES_AHEAD = 5, PARTS_AHEAD = 2 };

typedef struct {
    command *command;
    size_t first_arg, argc, size;
    uint64_t key_hash;
    bool well_formed, hashed, new_key;
} parsed_request;

typedef struct {
    const slice *words;
    const parsed_request *requests;
    size_t count;
    size_t objects_end, values_end; /* start as 0. A stage is left out of a batch that it would not help */
} lookahead;

/* Hashes the request's key and starts loading its bucket, unless the request before it has the same key. Returns
 * whether it did. */
ALWAYS_INLINE bool lookahead_add(const database *db, const slice *words, parsed_request *p, bool is_first) {
    p->hashed = p->argc >= 2 && p->command && p->command->leads_with_key;
    if (!p->hashed) return p->new_key = false;
    slice key = words[p->first_arg + 1];
    if (!is_first && p[-1].hashed && slice_equal(key, words[p[-1].first_arg + 1])) {
        p->key_hash = p[-1].key_hash;
        return p->new_key = false;
    }
    p->key_hash = hash_bytes(key);
    db_prefetch_bucket(db, key, p->key_hash);
    return p->new_key = true;
}

ALWAYS_INLINE void lookahead_object(const lookahead *l, const database *db, size_t at) {
    const parsed_request *p = &l->requests[at];
    if (p->new_key) db_prefetch_object(db, l->words[p->first_arg + 1], p->key_hash);
}

/* `keys` is how often lookahead_add returned true. */
void lookahead_begin(lookahead *l, const database *db, size_t keys);
void lookahead_values(const lookahead *l, const database *db, size_t running);

/* Before each request runs. */
ALWAYS_INLINE void lookahead_advance(const lookahead *l, const database *db, size_t running) {
    if (running >= l->objects_end) return;
    if (running + OBJECTS_AHEAD < l->count) lookahead_object(l, db, running + OBJECTS_AHEAD);
    if (running < l->values_end) lookahead_values(l, db, running);
}
