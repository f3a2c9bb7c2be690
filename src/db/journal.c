#include "db/journal.h"

#include "base/mem.h"
#include "db/recent_writes.h"

enum { KEPT_BYTES = 128 * 1024, KEPT_RECORDS = 4096 };

journal_state journal = {.allowed_targets = TO_AOF | TO_REPLICAS};

static void *make_room(void *records, size_t count, size_t *capacity, size_t size) {
    if (likely(count < *capacity)) return records;
    *capacity = max_size(2 * count, 16);
    return mem_realloc_array(records, *capacity, size);
}

static void append_change(journal_change change) {
    journal.changes = make_room(journal.changes, journal.change_count, &journal.change_capacity, sizeof change);
    journal.changes[journal.change_count++] = change;
}

slice journal_change_key(const journal_change *change) {
    return (slice){buf_slice(&journal.keys).ptr + change->key_at, change->key_len};
}

slice journal_change_fields(const journal_change *change) {
    return (slice){buf_slice(&journal.fields).ptr + change->fields_at, change->fields_len};
}

void journal_add_change(database *db, slice key, unsigned signals, event_class class, const char *event) {
    if (recent_writes_are_kept()) recent_writes_note(key);
    journal_add_signals(db, key, signals, class, event);
}

void journal_add_signals(database *db, slice key, unsigned signals, event_class class, const char *event) {
    signals &= journal.wanted_signals;
    if (!event || !(((unsigned)settings.notify_keyspace_events | journal.kept_events) & class))
        signals &= ~(unsigned)SIGNAL_EVENT;
    journal_change change = {db, journal.keys.len, key.len, false, signals, class, event, journal.fields_claimed, 0};
    if (class == EVENT_HASH) {
        if (!(signals & SIGNAL_EVENT)) journal.fields.len = journal.fields_claimed;
        change.fields_len = journal.fields.len - journal.fields_claimed;
        journal.fields_claimed = journal.fields.len;
    }
    if (!signals || !db->live) return;
    /* The database has usually just recorded that this key was touched. */
    journal_change *last = journal.change_count ? &journal.changes[journal.change_count - 1] : NULL;
    if (last && last->db == db && !last->whole_db && !(last->signals & SIGNAL_EVENT) &&
        slice_equal(journal_change_key(last), key)) {
        change.key_at = last->key_at;
        change.signals |= last->signals;
        *last = change;
        return;
    }
    buf_add_slice(&journal.keys, key);
    append_change(change);
}

void journal_db_replaced(database *db) {
    recent_writes_note_all();
    unsigned signals = journal.wanted_signals & (SIGNAL_WATCH | SIGNAL_WAKE | SIGNAL_STALE);
    if (signals) append_change((journal_change){.db = db, .whole_db = true, .signals = signals});
}

static buf *begin_effect(int db, unsigned targets) {
    journal_effect effect = {journal.effect_bytes.len, db, targets};
    journal.effects = make_room(journal.effects, journal.effect_count, &journal.effect_capacity, sizeof effect);
    journal.effects[journal.effect_count++] = effect;
    return &journal.effect_bytes;
}

buf *journal_begin_effect(const database *db, unsigned targets) {
    journal.described = true;
    if ((targets & TO_AOF) && db_expiry_mode != EXPIRY_IGNORE) journal.mark = journal.committed_mark + 1;
    return begin_effect(db->index, targets & journal.allowed_targets);
}

buf *journal_begin_module_effect(const database *db, unsigned targets) {
    bool described = journal.described;
    buf *effect = journal_begin_effect(db, targets);
    journal.described = described;
    return effect;
}

buf *journal_begin_server_effect(bool changes_every_key) {
    if (changes_every_key) {
        recent_writes_note_all();
        journal.mark = journal.committed_mark + 1;
    }
    return begin_effect(ANY_DB, TO_AOF | TO_REPLICAS);
}

void journal_server_change(database *db, slice key, event_class class, const char *event) {
    if (journal.wanted_signals)
        journal_add_change(db, key, SIGNAL_WATCH | SIGNAL_WAKE | SIGNAL_EVENT | SIGNAL_STALE, class, event);
}

buf *journal_begin_removal(const database *db) { return begin_effect(db->index, TO_AOF | TO_REPLICAS); }

void journal_key_dropped(database *db, slice key, event_class class, const char *event, bool lazily) {
    if (!db->live) return;
    journal_server_change(db, key, class, event);
    if (!journal.open_targets) return;
    resp_add_command(journal_begin_removal(db), WORDS(lazily ? SLICE("UNLINK") : SLICE("DEL"), key));
}

slice journal_effect_bytes(size_t index) {
    size_t from = journal.effects[index].at;
    size_t to = index + 1 < journal.effect_count ? journal.effects[index + 1].at : journal.effect_bytes.len;
    return (slice){buf_slice(&journal.effect_bytes).ptr + from, to - from};
}

static void *trimmed(void *records, size_t *capacity) {
    if (likely(*capacity <= KEPT_RECORDS)) return records;
    mem_free(records);
    *capacity = 0;
    return NULL;
}

void journal_clear_changes(void) {
    journal.change_count = 0;
    journal.changes = trimmed(journal.changes, &journal.change_capacity);
    buf_reset(&journal.keys, KEPT_BYTES);
    buf_reset(&journal.fields, KEPT_BYTES);
    journal.fields_claimed = 0;
}

void journal_clear_effects(void) {
    journal.effect_count = 0;
    journal.committed_mark = journal.mark;
    journal.effects = trimmed(journal.effects, &journal.effect_capacity);
    buf_reset(&journal.effect_bytes, KEPT_BYTES);
}
