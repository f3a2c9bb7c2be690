/* Questions about a database as a whole. */
#include "base/clock.h"
#include "base/random.h"
#include "db/db.h"

enum { STALE_SAMPLES = 64, RANDOM_TRIES = 100 };

int64_t db_average_ttl(const database *db) {
    size_t count = db_volatile_count(db);
    double ttl = count ? db->expiry_sum / (double)count - (double)clock_now() : 0;
    if (ttl >= 0x1p63) return INT64_MAX;
    return ttl > 0 ? (int64_t)ttl : 0;
}

double db_stale_count(const database *db) {
    const heap *times = &db->expiries[0];
    size_t samples = min_size(times->count, STALE_SAMPLES), stale = 0;
    for (size_t n = 0; n < samples; n++)
        stale += heap_at(times, (2 * n + 1) * times->count / (2 * samples))->due < clock_now();
    return stale ? (double)stale * times->count / (double)samples : 0;
}

db_overhead db_measure_overhead(const database *db) {
    return (db_overhead){key_table_memory(&db->keys), key_table_buckets(&db->keys),
                         heap_memory(&db->expiries[0]) + heap_memory(&db->expiries[1])};
}

static object *key_with_time_left(const heap *times) {
    size_t start = times->count ? random_below(times->count) : 0;
    for (size_t at = start; at < start + times->count; at++) {
        const heap_entry *entry = heap_at(times, at < times->count ? at : at - times->count);
        if (entry->due >= clock_now()) return container_of(entry->node, object, expiry);
    }
    return NULL;
}

static object *key_without_expiry(const database *db) {
    if (db_size(db) == db_volatile_count(db)) return NULL;
    for (key_iterator it = key_table_somewhere(&db->keys);; it = (key_iterator){0}) {
        for (object *o; (o = db_next(db, &it));) {
            if (!heap_holds(&o->expiry)) return o;
        }
    }
}

/* Reading past an expired key costs a hundredth of deleting it. */
static object *rare_living_key(const database *db) {
    object *o = random_below(2) ? key_without_expiry(db) : NULL;
    for (size_t kind = 0; kind < countof(db->expiries) && !o; kind++) o = key_with_time_left(&db->expiries[kind]);
    return o ? o : key_without_expiry(db);
}

object *db_random(database *db) {
    bool may_delete = true;
    for (int tries = 0; tries < RANDOM_TRIES; tries++) {
        object *o = key_table_random(&db->keys);
        if (!o || !db_has_expired(db, o)) return o;
        if (!db_reads_keep_expired) may_delete = db_expire_one(db);
    }
    object *living = rare_living_key(db);
    return living || may_delete ? living : key_table_random(&db->keys);
}
