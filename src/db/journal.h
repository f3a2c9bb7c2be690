/* The change journal. Whatever changes data records it here, and one commit (exec/commit.h) feeds WATCH, notifications,
 * blocked readers, the AOF and replicas.
 *
 * A *change* names a key. An *effect* is a 5.0 command that repeats the change exactly. A handler that records a
 * change and no effect has its own request taken as the effect, so only commands that are not exact, or not 5.0, need
 * to describe themselves. With nobody listening, recording is a few instructions. */
#pragma once

#include "base/varint.h"
#include "config/settings.h"
#include "db/db.h"
#include "resp/encode.h"

/* Every change raises SIGNAL_STALE, for clients' caches, and SIGNAL_RECENT, for db/recent_writes. */
enum { SIGNAL_WATCH = 1, SIGNAL_WAKE = 2, SIGNAL_EVENT = 4, SIGNAL_STALE = 8, SIGNAL_RECENT = 64 };
enum { TO_AOF = 1, TO_REPLICAS = 2 };
enum { ANY_DB = -1 };

/* Numbers the commits that hold a client's write, from 1. Expiry, eviction and replay take no mark: nobody waits to
 * hear of them. */
typedef uint64_t commit_mark;

typedef struct {
    database *db;
    size_t key_at, key_len; /* in journal.keys */
    bool whole_db;
    unsigned signals;
    event_class class;
    const char *event;
    size_t fields_at, fields_len; /* in journal.fields */
} journal_change;

typedef struct {
    size_t at; /* in journal.effect_bytes; it runs up to the next one */
    int db;
    unsigned targets;
} journal_effect;

typedef struct {
    unsigned listened_signals, kept_events;
    unsigned wanted_signals;  /* SIGNAL_* that have a listener */
    unsigned open_targets;    /* TO_* that are taking effects */
    unsigned allowed_targets; /* what redis.set_repl leaves of them */
    bool changed, described;  /* by the handler that is running */
    unsigned drafts;
    uint64_t dirty;
    commit_mark mark, committed_mark;

    journal_change *changes;
    size_t change_count, change_capacity;
    buf keys, fields;
    size_t fields_claimed;
    journal_effect *effects;
    size_t effect_count, effect_capacity;
    buf effect_bytes;
} journal_state;

/* Only db/ and exec/ touch the fields. */
extern journal_state journal;

/* Changes since the start, which save points go by. Count here those that name no key. */
static inline uint64_t journal_dirty(void) { return journal.dirty; }
static inline void journal_add_dirty(size_t changes) { journal.dirty += changes; }
/* Whether the running command has effects that are not committed yet. */
static inline bool journal_has_effects(void) { return journal.effect_count > 0; }
/* The mark of the latest write, which may be the running command's, and of the latest that has been committed. */
static inline commit_mark journal_mark(void) { return journal.mark; }
static inline commit_mark journal_committed_mark(void) { return journal.committed_mark; }
/* The TO_* that effects may go to. Whoever narrows them puts them back. */
static inline unsigned journal_allowed_targets(void) { return journal.allowed_targets; }
static inline void journal_allow_targets(unsigned targets) { journal.allowed_targets = targets; }

static inline void journal_listen_for(unsigned signal, bool wanted) {
    journal.listened_signals = wanted ? journal.listened_signals | signal : journal.listened_signals & ~signal;
    journal.wanted_signals = journal.listened_signals | (journal.kept_events ? SIGNAL_EVENT : 0);
}

/* For modules: records the events of these classes whoever subscribes, and whatever notify-keyspace-events says. */
static inline void journal_keep_events(int classes) {
    journal.kept_events = (unsigned)classes;
    journal_listen_for(0, false);
}

static inline bool journal_keeps_events(void) { return journal.kept_events != 0; }

/* The running handler has said all that is to be replicated, which may be nothing. */
static inline void journal_take_no_request(void) { journal.described = true; }

void journal_add_change(database *db, slice key, unsigned signals, event_class class, const char *event);
void journal_add_signals(database *db, slice key, unsigned signals, event_class class, const char *event);

/* The general form: `count` changes to `key`, raising only `signals`. `event` must be static text. */
static inline void journal_record(database *db, slice key, unsigned signals, event_class class, const char *event,
                                  size_t count) {
    journal.changed = true;
    journal.dirty += count;
    if (signals || key.len) signals |= SIGNAL_STALE;
    if (unlikely((signals | SIGNAL_RECENT) & journal.wanted_signals))
        journal_add_change(db, key, signals, class, event);
}

/* The usual form: it trips WATCH, wakes the key's readers and sends the keyspace event. */
static inline void journal_changed(database *db, slice key, event_class class, const char *event, size_t count) {
    journal_record(db, key, SIGNAL_WATCH | SIGNAL_WAKE | SIGNAL_EVENT, class, event, count);
}

static inline bool journal_wants_fields(void) {
    return unlikely(settings.notify_keyspace_events & EVENT_NAMES_FIELDS) && (journal.wanted_signals & SIGNAL_EVENT);
}
/* Names a field for the next event of the class EVENT_HASH, which must follow. */
static inline void journal_name_field(slice field) {
    if (journal_wants_fields()) varint_add_string(&journal.fields, field);
}

/* An event that is no change by itself. */
static inline void journal_announce(database *db, slice key, event_class class, const char *event) {
    if (unlikely(journal.wanted_signals & SIGNAL_EVENT)) journal_add_signals(db, key, SIGNAL_EVENT, class, event);
}

/* The events for a value that has taken the place of one of type `was`. TYPE_LIMIT means that there was none. */
static inline void journal_announce_overwrite(database *db, slice key, value_type was, value_type is) {
    if (was != TYPE_LIMIT) journal_announce(db, key, EVENT_OVERWRITTEN, "overwritten");
    if (was != TYPE_LIMIT && was != is) journal_announce(db, key, EVENT_TYPE_CHANGED, "type_changed");
}

/* Every key of `db` may have changed. */
void journal_db_replaced(database *db);

/* Whether effects go anywhere. If not, a handler may skip describing them. */
static inline bool journal_wants_effects(void) { return (journal.open_targets & journal.allowed_targets) != 0; }

/* Starts an effect. Append exactly one RESP command to the buffer before the next call to the journal. Only when
 * journal_wants_effects. From then on the handler's request is no longer its effect. */
buf *journal_begin_effect(const database *db, unsigned targets);

/* The same for a module, which may speak in the midst of a command whose request is still to be its effect. */
buf *journal_begin_module_effect(const database *db, unsigned targets);

/* Bracket an effect that is being gathered elsewhere. A commit in between is a mistake, and stops the server. */
static inline void journal_begin_draft(void) { journal.drafts++; }
static inline void journal_end_draft(void) { journal.drafts--; }

/* The same for what the server says of itself, to both targets. It takes a mark only as a change to every key. */
buf *journal_begin_server_effect(bool changes_every_key);

/* A whole effect for both targets, as in journal_effect_words(db, WORDS(SLICE("DEL"), key)). */
static inline void journal_effect_words(const database *db, const slice *words, size_t count) {
    if (journal_wants_effects()) resp_add_command(journal_begin_effect(db, TO_AOF | TO_REPLICAS), words, count);
}

/* A key that the server itself removes (expiry, eviction) in the midst of whatever else runs. It records change and
 * effect, and leaves the running handler's own account alone. As in 5.0, it counts toward no save point. */
void journal_key_dropped(database *db, slice key, event_class class, const char *event, bool lazily);
/* Its two halves, for a part of a value. The second is only for when some target is open. */
void journal_server_change(database *db, slice key, event_class class, const char *event);
buf *journal_begin_removal(const database *db);

/* For the commit. */
slice journal_change_key(const journal_change *change);
/* As varint strings. */
slice journal_change_fields(const journal_change *change);
slice journal_effect_bytes(size_t index);
void journal_clear_changes(void);
void journal_clear_effects(void);
