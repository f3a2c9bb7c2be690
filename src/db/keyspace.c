#include "db/keyspace.h"

#include "base/mem.h"
#include "base/panic.h"
#include "base/reclaim.h"
#include "config/settings.h"
#include "db/due.h"

keyspace live_keyspace;

static void (*part_releasers[KEYSPACE_MOST_PARTS])(void *part);
static size_t part_count;

size_t keyspace_define_part(void (*release)(void *part)) {
    require(part_count < KEYSPACE_MOST_PARTS);
    part_releasers[part_count] = release;
    return part_count++;
}

keyspace keyspace_new(void) {
    keyspace made = {mem_realloc_array(NULL, (size_t)settings.databases, sizeof(database)),
                     .count = (int)settings.databases};
    for (int i = 0; i < made.count; i++) made.dbs[i] = (database){.keys = key_table_empty(), .index = i};
    return made;
}

void keyspace_setup(void) {
    live_keyspace = keyspace_new();
    for (int i = 0; i < live_keyspace.count; i++) live_db(i)->live = true;
}

/* Each keeps its own number and stays live or not. */
static void exchange_content(database *a, database *b) {
    database was_a = *a, was_b = *b;
    *a = was_b;
    *b = was_a;
    a->index = was_a.index;
    a->live = was_a.live;
    b->index = was_b.index;
    b->live = was_b.live;
}

static bool free_some_content(void *garbage) {
    database *db = garbage;
    if (!key_table_drain_some(&db->keys) || !due_drain_some(db)) return false;
    if (!heap_drain_some(&db->expiries[0]) || !heap_drain_some(&db->expiries[1])) return false;
    mem_free(db);
    return true;
}

static void drop_content(database *db) {
    database *garbage = mem_alloc(sizeof *garbage);
    *garbage = (database){.keys = key_table_empty()};
    exchange_content(db, garbage);
    reclaim(garbage, free_some_content);
    if (object_foreign_count) reclaim_finish();
}

void keyspace_discard(keyspace *side) {
    for (int i = 0; i < side->count; i++) drop_content(&side->dbs[i]);
    for (size_t i = 0; i < part_count; i++) {
        if (side->parts[i]) part_releasers[i](side->parts[i]);
    }
    mem_free(side->dbs);
    *side = (keyspace){0};
}

void keyspace_swap(database *a, database *b) {
    if (a == b || db_size(a) + db_size(b) == 0) return;
    exchange_content(a, b);
    if (a->live) db_announce_new_content(a);
    if (b->live) db_announce_new_content(b);
}

static void exchange_with_live(keyspace *side) {
    for (int i = 0; i < side->count; i++) keyspace_swap(live_db(i), &side->dbs[i]);
    for (size_t i = 0; i < part_count; i++) {
        void *was_live = live_keyspace.parts[i];
        live_keyspace.parts[i] = side->parts[i];
        side->parts[i] = was_live;
    }
}

keyspace keyspace_set_aside(void) {
    keyspace side = keyspace_new();
    exchange_with_live(&side);
    return side;
}

void keyspace_make_way_for_modules(void) {
    for (int i = 0; object_foreign_count && i < live_keyspace.count; i++) keyspace_flush(live_db(i));
}

void keyspace_install(keyspace *side) {
    exchange_with_live(side);
    keyspace_discard(side);
}

size_t keyspace_flush(database *db) {
    size_t count = db_size(db);
    if (count == 0) return 0;
    drop_content(db);
    if (db->live) db_announce_new_content(db);
    return count;
}
