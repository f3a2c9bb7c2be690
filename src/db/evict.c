/* LRU and LFU are approximate: each round samples a few keys, and the best candidates are remembered for later ones. */
#include "db/evict.h"

#include "base/buf.h"
#include "base/clock.h"
#include "base/random.h"
#include "db/keyspace.h"
#include "db/usage.h"

enum { CANDIDATES = 16, KEPT_KEY_BYTES = 256, DRAWS = 16, SAMPLES_AT_ONCE = 8, SEARCH_SHARE = 50 };

typedef struct {
    database *db;
    object *object;
} victim;

/* Held by name, since the key may go or be used meanwhile. */
typedef struct {
    database *db; /* NULL if the place is free */
    buf key;
    int64_t coldness;
} candidate;

static candidate candidates[CANDIDATES];

static const eviction_guard *guards[TYPE_LIMIT];

void evict_guard(value_type type, const eviction_guard *guard) { guards[type] = guard; }

static bool is_spared(const object *o) { return guards[o->type] && guards[o->type]->is_spared(o); }

static bool only_volatile(void) { return settings.maxmemory_policy <= EVICT_VOLATILE_TTL; }
static size_t eligible_count(const database *db) { return only_volatile() ? db_volatile_count(db) : db_size(db); }

static int64_t coldness(victim v) {
    const object *o = v.object;
    if (settings.maxmemory_policy == EVICT_VOLATILE_TTL) return ~db_expiry(v.db, o);
    return usage_counts_frequency() ? 255 - (int64_t)usage_frequency(o) : usage_idle_seconds(o);
}

static object *object_in_heap(const heap *h, size_t index) {
    return container_of(heap_at(h, index)->node, object, expiry);
}

/* Uniform over the `total` eligible keys of all databases. */
static victim random_key(size_t total) {
    size_t at = random_below(total);
    database *db = live_db(0);
    for (; at >= eligible_count(db); db++) at -= eligible_count(db);
    if (settings.maxmemory_policy == EVICT_ALLKEYS_RANDOM) return (victim){db, key_table_random(&db->keys)};
    if (!only_volatile()) return (victim){db, key_table_sample(&db->keys)};
    size_t shared = db->expiries[0].count;
    return (victim){db,
                    at < shared ? object_in_heap(&db->expiries[0], at) : object_in_heap(&db->expiries[1], at - shared)};
}

static void take_if_unspared(void *found, void *item) {
    object *o = item;
    if ((!only_volatile() || heap_holds(&o->expiry)) && !is_spared(o)) ((victim *)found)->object = o;
}

/* Goes on round the keyspace from where it last was. A lap that finds nothing is not repeated for some time, so that
 * a server full of spared keys spends little on looking. */
static victim search_for_unspared(void) {
    static int db;
    static uint64_t cursor;
    static int64_t rests_until;
    int64_t began = clock_monotonic_us();
    if (began < rests_until) return (victim){0};
    for (int ends = 0; ends <= live_keyspace.count;) {
        victim v = {live_db(db), NULL};
        cursor = eligible_count(v.db) ? db_scan(v.db, cursor, take_if_unspared, &v) : 0;
        if (!cursor) {
            db = (db + 1) % live_keyspace.count;
            ends++;
        }
        if (v.object) return v;
    }
    rests_until = began + SEARCH_SHARE * (clock_monotonic_us() - began);
    return (victim){0};
}

/* `v`, or else another. The object is NULL if all are spared. */
static victim unspared(victim v, size_t total) {
    for (int i = 0; i < DRAWS; i++, v = random_key(total)) {
        if (!is_spared(v.object)) return v;
    }
    return search_for_unspared();
}

static victim first_to_expire(void) {
    victim first = {0};
    int64_t earliest = 0;
    for (int i = 0; i < live_keyspace.count; i++) {
        for (size_t kind = 0; kind < 2; kind++) {
            const heap *h = &live_db(i)->expiries[kind];
            if (h->count == 0 || (first.object && heap_next_due(h) >= earliest)) continue;
            earliest = heap_next_due(h);
            first = (victim){live_db(i), object_in_heap(h, 0)};
        }
    }
    return first;
}

static void nominate(victim v) {
    candidate *warmest = &candidates[0];
    for (candidate *c = candidates; c < candidates + CANDIDATES && warmest->db; c++) {
        if (!c->db || c->coldness < warmest->coldness) warmest = c;
    }
    int64_t score = coldness(v);
    if (warmest->db && warmest->coldness >= score) return;
    db_prefetch_removal(v.db, v.object);
    warmest->db = v.db;
    warmest->coldness = score;
    buf_reset(&warmest->key, KEPT_KEY_BYTES);
    buf_add_slice(&warmest->key, object_key(v.object));
}

/* Gives up the coldest candidate. The object is NULL if it no longer deserves eviction. */
static victim elect(void) {
    candidate *coldest = &candidates[0];
    for (candidate *c = candidates; c < candidates + CANDIDATES; c++) {
        if (c->db && (!coldest->db || c->coldness > coldest->coldness)) coldest = c;
    }
    victim v = {coldest->db, db_find_raw(coldest->db, buf_slice(&coldest->key))};
    coldest->db = NULL;
    buf_reset(&coldest->key, KEPT_KEY_BYTES);
    if (!v.object || coldness(v) < coldest->coldness || is_spared(v.object)) return (victim){0};
    return only_volatile() && !heap_holds(&v.object->expiry) ? (victim){0} : v;
}

/* They are fetched together, and only then looked at. False if all keys are spared. */
static bool nominate_some(size_t count, size_t total) {
    victim samples[SAMPLES_AT_ONCE];
    for (size_t i = 0; i < count; i++) {
        samples[i] = random_key(total);
        prefetch(samples[i].object);
    }
    for (size_t i = 0; i < count; i++) {
        victim v = unspared(samples[i], total);
        if (!v.object) return false;
        nominate(v);
    }
    return true;
}

static victim coldest_sampled(size_t total) {
    victim v = {0};
    while (!v.object) {
        size_t samples = (size_t)max_i64(min_i64(settings.maxmemory_samples, (int64_t)total * 4), 1);
        for (size_t done = 0; done < samples; done += SAMPLES_AT_ONCE) {
            if (!nominate_some(min_size(samples - done, SAMPLES_AT_ONCE), total)) return v;
        }
        v = elect();
    }
    return v;
}

bool evict_one(void) {
    int policy = settings.maxmemory_policy;
    if (policy == EVICT_NEVER) return false;
    size_t total = 0;
    for (int i = 0; i < live_keyspace.count; i++) total += eligible_count(live_db(i));
    if (total == 0) return false;

    victim v;
    if (policy == EVICT_VOLATILE_TTL) {
        v = first_to_expire();
        if (is_spared(v.object)) v = coldest_sampled(total);
    } else if (policy == EVICT_VOLATILE_RANDOM || policy == EVICT_ALLKEYS_RANDOM) {
        v = unspared(random_key(total), total);
    } else {
        v = coldest_sampled(total);
    }
    if (!v.object) return false;
    if (guards[v.object->type]) guards[v.object->type]->before_eviction(v.object);
    db_evict(v.db, v.object);
    return true;
}
