/* A set of databases. One is live; a load fills another on the side, so that a failure leaves the live one alone. */
#pragma once

#include "db/db.h"

enum { KEYSPACE_MOST_PARTS = 4 };

typedef struct {
    database *dbs;
    int count;
    void *parts[KEYSPACE_MOST_PARTS];
} keyspace;

/* State that is no key, but that a load replaces together with the keys. FLUSHALL leaves it alone. Returns the index in
 * `parts` of every keyspace, where NULL is the empty state. */
size_t keyspace_define_part(void (*release)(void *part));

/* Its databases keep their addresses for good. */
extern keyspace live_keyspace;

void keyspace_setup(void);
static inline database *live_db(int index) { return &live_keyspace.dbs[index]; }
static inline bool keyspace_has_db(int64_t index) { return index >= 0 && index < live_keyspace.count; }

static inline size_t keyspace_size(void) {
    size_t keys = 0;
    for (int i = 0; i < live_keyspace.count; i++) keys += db_size(live_db(i));
    return keys;
}

/* As many empty databases as the live keyspace has. Changes to them reach no journal. */
keyspace keyspace_new(void);
/* Takes all content out of the live keyspace. */
keyspace keyspace_set_aside(void);
/* Before the live data is loaded again: empties it if modules have values in it. */
void keyspace_make_way_for_modules(void);
/* These use `side` up. Old content is freed in slices. */
void keyspace_install(keyspace *side);
void keyspace_discard(keyspace *side);

/* Returns how many keys there were. */
size_t keyspace_flush(database *db);
void keyspace_swap(database *a, database *b);
