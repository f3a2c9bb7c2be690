#include "db/db.h"

#include "base/mem.h"
#include "base/slot.h"
#include "db/due.h"
#include "db/field_expiry.h"
#include "db/journal.h"
#include "db/slots.h"
#include "db/usage.h"

expiry_mode db_expiry_mode;
db_counters db_stats;
bool db_shows_expired, db_reads_keep_expired;
int64_t db_earliest_expiry = INT64_MAX;

static struct {
    slice key;
    uint64_t hash;
} hint = {.key.len = SIZE_MAX};

void db_hint_hash(slice key, uint64_t hash) {
    hint.key = key;
    hint.hash = hash;
}

void db_forget_hash(void) { hint.key = (slice){NULL, SIZE_MAX}; }

uint64_t db_hash(slice key) {
    bool hinted = key.len == hint.key.len && (key.ptr == hint.key.ptr || same_bytes(key.ptr, hint.key.ptr, key.len));
    return hinted ? hint.hash : hash_bytes(key);
}

unsigned db_slot_of(slice key) {
    return key.ptr == hint.key.ptr && key.len == hint.key.len ? key_table_slot_of(key, hint.hash) : slot_of(key);
}

ALWAYS_INLINE void touch(database *db, slice key) {
    const unsigned signals = SIGNAL_WATCH | SIGNAL_WAKE | SIGNAL_STALE;
    if (unlikely(journal.wanted_signals & (signals | SIGNAL_RECENT))) journal_add_change(db, key, signals, 0, NULL);
}

static NOINLINE void announce_store(database *db, slice key, const object *old, value_type type, bool overwrites) {
    touch(db, key);
    if (!old) journal_announce(db, key, EVENT_NEW, "new");
    if (old && overwrites) journal_announce_overwrite(db, key, old->type, type);
}

static void clear_expiry(database *db, object *o) {
    if (!heap_holds(&o->expiry)) return;
    db->expiry_sum -= (double)db_expiry(db, o);
    heap_remove(&db->expiries[o->local_expiry], &o->expiry);
    if (db_volatile_count(db) == 0) db->expiry_sum = 0;
}

void db_set_expiry(database *db, object *o, int64_t when) {
    touch(db, object_key(o));
    clear_expiry(db, o);
    if (when == NO_EXPIRY) return;
    o->local_expiry = db->live && db_expiry_mode == EXPIRY_HIDE;
    heap_set(&db->expiries[o->local_expiry], &o->expiry, when);
    db->expiry_sum += (double)when;
    db_earliest_expiry = min_i64(db_earliest_expiry, when);
}

bool db_has_expired(const database *db, const object *o) {
    return heap_holds(&o->expiry) && db_expiry(db, o) < clock_now() && db_expiry_mode != EXPIRY_IGNORE &&
           !db_shows_expired;
}

bool db_expiry_is_past(int64_t when) { return db_expiry_mode == EXPIRY_DELETE && when <= clock_now(); }

/* Takes a value that is leaving the database off its agenda and out of its counts. */
ALWAYS_INLINE void forget_value(database *db, object *o) {
    due_forget(db, o);
    if (likely(o->type != TYPE_HASH) || !field_expiry_applies(o)) return;
    db->hashes_with_expiries--;
    o->tag = 0;
}

static void unlink_object(database *db, object *o) {
    clear_expiry(db, o);
    forget_value(db, o);
    key_table_remove(&db->keys, o, db_hash(object_key(o)));
}

static void expire(database *db, object *o) {
    db_stats.expired++;
    journal_key_dropped(db, object_key(o), EVENT_EXPIRED, "expired", settings.lazyfree_lazy_expire);
    unlink_object(db, o);
    object_free(o);
}

void db_evict(database *db, object *o) {
    db_stats.evicted++;
    journal_key_dropped(db, object_key(o), EVENT_EVICTED, "evicted", settings.lazyfree_lazy_eviction);
    unlink_object(db, o);
    object_free(o);
}

/* The heap whose first key is the next that this server may delete. */
static const heap *next_to_expire(const database *db) {
    const heap *shared = &db->expiries[0], *local = &db->expiries[1];
    return db_expiry_mode == EXPIRY_DELETE && heap_next_due(shared) < heap_next_due(local) ? shared : local;
}

int64_t db_next_expiry(const database *db) { return heap_next_due(next_to_expire(db)); }

bool db_expire_one(database *db) {
    const heap *due = next_to_expire(db);
    if (db_expiry_mode == EXPIRY_IGNORE || heap_next_due(due) >= clock_now()) return false;
    expire(db, container_of(heap_at(due, 0)->node, object, expiry));
    return true;
}

object *db_find_raw(const database *db, slice key) { return key_table_find(&db->keys, key, db_hash(key)); }

/* A replica waits for its master to delete a key, unless it takes writes of its own and one of them needs the place. */
static NOINLINE object *unless_expired(database *db, object *o, bool for_write) {
    if (!db_has_expired(db, o)) return o;
    if (db_reads_keep_expired && !for_write) return NULL;
    if (db_expiry_mode == EXPIRY_HIDE && !o->local_expiry) {
        if (!for_write) return NULL;
        if (settings.replica_read_only) return o;
    }
    expire(db, o);
    return NULL;
}

ALWAYS_INLINE object *find(database *db, slice key, bool for_write) {
    object *o = key_table_find(&db->keys, key, db_hash(key));
    return o && heap_holds(&o->expiry) ? unless_expired(db, o, for_write) : o;
}

object *db_peek(database *db, slice key) { return find(db, key, false); }

object *db_inspect(database *db, slice key) {
    object *o = find(db, key, false);
    ++*(o ? &db_stats.hits : &db_stats.misses);
    if (!o) journal_announce(db, key, EVENT_MISS, "keymiss");
    return o;
}

object *db_read(database *db, slice key) {
    object *o = db_inspect(db, key);
    if (o) usage_touch(o, false);
    return o;
}

object *db_write(database *db, slice key) {
    object *o = find(db, key, true);
    if (o) usage_touch(o, true);
    return o;
}

/* Puts `o` in the place of `old`, with its expiry and its record of use. */
static void take_place(database *db, const object *old, object *o, uint64_t hash) {
    o->usage = old->usage;
    o->local_expiry = old->local_expiry;
    o->expiry = old->expiry;
    if (heap_holds(&o->expiry)) heap_node_moved(&db->expiries[o->local_expiry], &o->expiry);
    key_table_replace(&db->keys, old, o, hash);
}

static void succeed(database *db, object *old, object *o, uint64_t hash) {
    forget_value(db, old);
    take_place(db, old, o, hash);
    object_free(old);
}

object *db_refit(database *db, object *o) {
    object *fitting = object_new(object_key(o), o->type, object_value(o));
    fitting->tag = o->tag;
    take_place(db, o, fitting, db_hash(object_key(o)));
    mem_free(o);
    return fitting;
}

object *db_noted(database *db, object *o) {
    o = db_set_value(db, o, object_value(o));
    due_consider(db, o);
    return o;
}

object *db_store(database *db, object *o) {
    slice key = object_key(o);
    uint64_t hash = db_hash(key);
    object *old = key_table_find(&db->keys, key, hash);
    if (unlikely(journal.wanted_signals)) announce_store(db, key, old, o->type, true);
    if (old) {
        clear_expiry(db, old);
        forget_value(db, old);
        key_table_replace(&db->keys, old, o, hash);
        object_free(old);
    } else {
        key_table_add(&db->keys, o, hash);
    }
    due_arrived(db, o);
    return o;
}

object *db_store_string(database *db, slice key, object *old, slice value, string_tag tag, bool keep_expiry) {
    if (unlikely(journal.wanted_signals)) announce_store(db, key, old, TYPE_STRING, !keep_expiry);
    if (old && !keep_expiry) clear_expiry(db, old);
    if (old && object_try_overwrite(old, value, tag)) return old;
    object *o = object_new_string(key, value, tag);
    if (old) {
        succeed(db, old, o, db_hash(key));
    } else {
        key_table_add(&db->keys, o, db_hash(key));
    }
    return o;
}

char *db_edit_string(database *db, object **o, size_t len) {
    if ((*o)->embedded) {
        object *editable = object_new_editable(object_key(*o), object_string(*o));
        succeed(db, *o, editable, db_hash(object_key(editable)));
        *o = editable;
    }
    return object_resize_string(*o, len);
}

void db_take(database *db, object *o) {
    touch(db, object_key(o));
    unlink_object(db, o);
}

value_type db_make_way(database *db, object *old) {
    value_type was = old ? old->type : TYPE_LIMIT;
    if (old) db_delete(db, old);
    return was;
}

void db_delete(database *db, object *o) {
    db_take(db, o);
    object_free(o);
}

void db_announce_new_content(database *db) {
    journal_db_replaced(db);
    due_content_replaced(db);
    db_earliest_expiry = min_i64(db_earliest_expiry, db_next_expiry(db));
}
