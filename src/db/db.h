/* One database: its keys and their expiry times.
 *
 * On a live database, every function here that changes something tells the journal that the key was touched, so WATCH
 * and blocked readers cannot be forgotten. The caller adds the event and the count with journal_changed. */
#pragma once

#include "base/clock.h"
#include "db/key_table.h"

/* Outside db/, only `index` is read. */
typedef struct database {
    key_table keys;
    heap expiries[2]; /* by object.local_expiry */
    struct {
        table keys;
        heap times;
    } agenda; /* see due.h */
    size_t hashes_with_expiries;
    double expiry_sum; /* for the average TTL */
    int index;
    bool live;
} database;

#define NO_EXPIRY INT64_MIN

/* What a lookup does with a key whose time has passed. */
typedef enum {
    EXPIRY_DELETE, /* a master: deletes it and tells the replicas */
    EXPIRY_HIDE,   /* a replica: hides it from reads, and waits for the master's DEL */
    EXPIRY_IGNORE  /* replay: the log says when keys go */
} expiry_mode;

typedef struct {
    uint64_t hits, misses, expired, evicted, expired_fields, actively_expired_fields;
} db_counters;

extern expiry_mode db_expiry_mode;
extern db_counters db_stats;
/* DEBUG SET-ALLOW-ACCESS-EXPIRED. */
extern bool db_shows_expired;
/* While writes are paused, a read hides what has expired but removes nothing, so the replication offset stands still.
 */
extern bool db_reads_keep_expired;

/* Lookups. An object stays valid until its key is deleted or stored again, or its value is set. */
object *db_read(database *db, slice key);           /* counts a use, and a hit or a miss */
object *db_write(database *db, slice key);          /* counts a use */
object *db_inspect(database *db, slice key);        /* counts a hit or a miss */
object *db_peek(database *db, slice key);           /* counts nothing */
object *db_find_raw(const database *db, slice key); /* expired or not; changes nothing */

/* Takes `o`, in place of any object with its key, and with no expiry. Returns `o`. */
object *db_store(database *db, object *o);
/* Stores a string. `old` is what db_write just gave for `key`; it may be NULL, and is reused if possible. With
 * `keep_expiry` it counts as an edit, and sends no event of an overwrite. */
object *db_store_string(database *db, slice key, object *old, slice value, string_tag tag, bool keep_expiry);
/* Makes the string `*o` editable, which may move it, and grows it with zeros to at least `len` bytes. Returns its
 * bytes, or NULL with the content unchanged if there is no memory. It touches nothing: the caller records its edit. */
char *db_edit_string(database *db, object **o, size_t len);

/* For a collection's object that fits badly: puts a new one in its place. */
object *db_refit(database *db, object *o);
/* Ends a change to a collection: `o` holds `value` from now on. Both may move, so go on with the object that is
 * returned. It touches nothing: the caller records its edit. */
static inline object *db_set_value(database *db, object *o, void *value) {
    object_set_value(o, value);
    return unlikely(object_fits_badly(o)) ? db_refit(db, o) : o;
}

/* The same after notes have been applied to it, which may also change what is due. */
object *db_noted(database *db, object *o);

/* db_take hands the object to the caller, without its expiry; db_delete frees it. */
void db_take(database *db, object *o);
void db_delete(database *db, object *o);
/* Deletes `old`, if it is not NULL, for a key that arrives from elsewhere. Returns what journal_announce_overwrite
 * takes. */
value_type db_make_way(database *db, object *old);
/* Deletes a key for the sake of maxmemory, and records all of that. */
void db_evict(database *db, object *o);

/* Unix ms, or NO_EXPIRY. */
static inline int64_t db_expiry(const database *db, const object *o) {
    return heap_holds(&o->expiry) ? heap_due_of(&db->expiries[o->local_expiry], &o->expiry) : NO_EXPIRY;
}
void db_set_expiry(database *db, object *o, int64_t when);
/* Whether a client must not see the object: for the walks below. */
bool db_has_expired(const database *db, const object *o);
/* Times before this have passed, as far as the running command may see. */
static inline int64_t db_now(void) {
    return db_expiry_mode == EXPIRY_IGNORE || db_shows_expired ? INT64_MIN : clock_now();
}
/* Whether a command that sets the expiry `when` should delete the key instead. Only a master does. */
bool db_expiry_is_past(int64_t when);
/* Deletes one key whose time has passed, if this server may. Returns false if there is none. */
bool db_expire_one(database *db);
/* The first expiry that this server may act on, or INT64_MAX. */
int64_t db_next_expiry(const database *db);
/* Lowered whenever a key gets an earlier expiry. Active expiry raises it after looking at every database. */
extern int64_t db_earliest_expiry;

static inline size_t db_size(const database *db) { return key_table_count(&db->keys); }
static inline size_t db_volatile_count(const database *db) {
    return (size_t)db->expiries[0].count + db->expiries[1].count;
}
int64_t db_average_ttl(const database *db);
static inline size_t db_hashes_with_expiries(const database *db) { return db->hashes_with_expiries; }
/* How many expiries this replica has set itself. */
static inline size_t db_local_expiry_count(const database *db) { return db->expiries[1].count; }
/* An estimate of how many of the other keys are past their time. */
double db_stale_count(const database *db);

/* Walks. They meet keys that have expired too, and adding or deleting a key invalidates an iterator. */
static inline object *db_next(const database *db, key_iterator *it) { return key_table_next(&db->keys, it); }
/* As table_scan. */
static inline uint64_t db_scan(const database *db, uint64_t cursor, void (*visit)(void *context, void *o),
                               void *context) {
    return key_table_scan(&db->keys, cursor, visit, context);
}
/* A random key that has not expired, or NULL. It deletes a few that have. As in 5.0, a server that may not delete
 * them, and has no other, gives one of those. */
object *db_random(database *db);

/* Two stages of warming the cache for a lookup; leave work between them. `hash` is hash_bytes(key). */
static inline void db_prefetch_bucket(const database *db, slice key, uint64_t hash) {
    key_table_prefetch_bucket(&db->keys, key, hash);
}
static inline void db_prefetch_object(const database *db, slice key, uint64_t hash) {
    key_table_prefetch_object(&db->keys, key, hash);
}

/* What is probably that key's object, if it has one whose value is not embedded. */
static inline const object *db_guess_holder(const database *db, slice key, uint64_t hash) {
    const object *o = table_guess(key_table_choose(&db->keys, key, hash), hash);
    return o && !o->embedded ? o : NULL;
}

/* Starts loading what lies outside the object, and is touched when it is deleted. */
static inline void db_prefetch_removal(const database *db, const object *o) {
    if (heap_holds(&o->expiry)) prefetch(heap_at(&db->expiries[o->local_expiry], o->expiry.place - 1));
    if (!o->embedded) prefetch(object_value(o));
}

/* What it takes to find keys and their times, the objects aside. */
typedef struct {
    size_t key_bytes, key_buckets, expiry_bytes;
} db_overhead;
db_overhead db_measure_overhead(const database *db);

/* Saves hashing the key again if a lookup is given this very slice. It holds until the next call; forget it
 * before the bytes go away. */
void db_hint_hash(slice key, uint64_t hash);
void db_forget_hash(void);
/* hash_bytes, helped by the hint. */
uint64_t db_hash(slice key);

/* For the keyspace, after it has exchanged a live database's content. */
void db_announce_new_content(database *db);
