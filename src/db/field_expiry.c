#include "db/field_expiry.h"

#include "db/due.h"
#include "db/journal.h"

enum { FIELDS_PER_EFFECT = 1000, FIELDS_PER_VISIT = 256, SOONEST_RETRY_MS = 100, LATEST_RETRY_MS = 60000 };

static bool active = true;

void field_expiry_set_active(bool on) { active = on; }

static void send_removals(field_removals *r) {
    if (!r->unsent) return;
    buf *effect = r->by_server ? journal_begin_removal(r->db) : journal_begin_effect(r->db, TO_AOF | TO_REPLICAS);
    resp_add_array(effect, 2 + r->unsent);
    resp_add_bulk(effect, SLICE("HDEL"));
    resp_add_bulk(effect, r->key);
    buf_add_slice(effect, buf_slice(&r->words));
    r->words.len = r->unsent = 0;
}

void field_removals_add(field_removals *r, slice field) {
    r->count++;
    journal_name_field(field);
    if (!(r->by_server ? journal.open_targets : journal_wants_effects())) return;
    resp_add_bulk(&r->words, field);
    if (++r->unsent == FIELDS_PER_EFFECT) send_removals(r);
}

void field_removals_finish(field_removals *r) {
    send_removals(r);
    buf_free(&r->words);
}

/* A field has expired once its time is before now. */
void field_expiry_changed(database *db, object *o, int64_t added) {
    bool applies = hash_has_expiries(object_value(o));
    if (applies != field_expiry_applies(o)) {
        db->hashes_with_expiries += applies ? 1 : SIZE_MAX;
        o->tag = applies;
        if (!applies) due_forget(db, o);
    }
    if (applies && added != FIELD_NEVER_EXPIRES) due_by(db, object_key(o), min_i64(added, INT64_MAX - 2) + 1);
}

static object *conclude(object *o, hash_value *h, field_removals *r) {
    field_removals_finish(r);
    if (!r->count) return o;
    db_stats.expired_fields += r->count;
    object_set_value(o, h);
    journal_server_change(r->db, r->key, EVENT_HASH, "hexpired");
    if (hash_count(h) == 0) {
        journal_server_change(r->db, r->key, EVENT_GENERIC, "del");
        db_delete(r->db, o);
        return NULL;
    }
    field_expiry_changed(r->db, o, FIELD_NEVER_EXPIRES);
    return db_set_value(r->db, o, h);
}

object *field_expiry_apply_to(database *db, object *o, const slice *words, size_t count, size_t step, bool for_write) {
    hash_value *h = object_value(o);
    if (db_expiry_mode != EXPIRY_DELETE && !(db_expiry_mode == EXPIRY_HIDE && for_write)) return o;
    if (db_shows_expired || (db_reads_keep_expired && !for_write)) return o;
    if (!hash_is_compact(h) && hash_next_expiry(h) >= clock_now()) return o;
    field_removals removed = {db, object_key(o), .by_server = true};
    for (size_t i = 0; i < count; i += step) {
        hash_field found;
        if (!hash_get(h, words[i], EXPIRED_FIELDS_TOO, &found) || found.expiry >= clock_now()) continue;
        hash_remove(&h, words[i]);
        field_removals_add(&removed, words[i]);
    }
    return conclude(o, h, &removed);
}

static void add_removal(void *removals, slice field, const slice *value) {
    (void)value;
    field_removals_add(removals, field);
}

static bool may_remove_unasked(void) {
    return db_expiry_mode == EXPIRY_DELETE && !db_shows_expired && !db_reads_keep_expired;
}

object *field_expiry_apply_to_some(database *db, object *o) {
    if (!may_remove_unasked()) return o;
    hash_value *h = object_value(o);
    field_removals removed = {db, object_key(o), .by_server = true};
    hash_remove_expired(&h, clock_now(), FIELDS_PER_VISIT, add_removal, &removed);
    return conclude(o, h, &removed);
}

static void consider(database *db, object *o) {
    if (unlikely(field_expiry_applies(o) || hash_has_expiries(object_value(o))))
        field_expiry_changed(db, o, hash_next_expiry(object_value(o)));
}

/* A server that may not remove a field looks again less and less often, in case it has been promoted. */
static void visit(database *db, object *o) {
    int64_t late = clock_now() - hash_next_expiry(object_value(o));
    if (late > 0 && (!active || !may_remove_unasked())) {
        due_by(db, object_key(o), clock_now() + min_i64(max_i64(late / 2, SOONEST_RETRY_MS), LATEST_RETRY_MS));
        return;
    }
    uint64_t before = db_stats.expired_fields;
    if (late > 0) o = field_expiry_apply_to_some(db, o);
    db_stats.actively_expired_fields += db_stats.expired_fields - before;
    if (o) consider(db, o);
}

void field_expiry_setup(void) {
    static const due_handler handler = {.consider = consider, .visit = visit};
    due_define(TYPE_HASH, &handler);
}
