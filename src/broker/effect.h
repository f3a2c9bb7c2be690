/* Changes to streams, described in 5.0's words. Each function does nothing while no AOF or replica takes effects. */
#pragma once

#include "broker/ref.h"
#include "stream/tokens.h"

/* 5.0.14 drops a link whose command has too many words. */
enum { EFFECT_MAX_IDS = 1000 };

/* XADD, with MAXLEN unless `kept` is NULL. `encoded` is the same words as RESP, or empty. */
void effect_added(const stream_ref *ref, stream_id id, const uint64_t *kept, const slice *words, size_t count,
                  slice encoded);
void effect_trimmed(const stream_ref *ref, uint64_t kept);
void effect_last_id(const stream_ref *ref);
void effect_group_created(const stream_ref *ref, const stream_group *g);
void effect_group_position(const stream_ref *ref, const stream_group *g);
/* Before it owns anything. */
void effect_consumer_created(const stream_ref *ref, const stream_group *g, const stream_consumer *consumer);
void effect_consumer_deleted(const stream_ref *ref, const stream_group *g, slice name);

/* What 5.0 has no words for, as an ECHO. `consumer` may be NULL, and `token` too. */
void effect_note_counters(const stream_ref *ref);
void effect_note_group(const stream_ref *ref, const stream_group *g, const stream_consumer *consumer);
void effect_note_token(const stream_ref *ref, const stream_token *token, bool with_limits);

void effect_note_terms(const stream_ref *ref, const stream_group *g);
/* Of those among these entries that rest. Flush first. */
void effect_note_rests(const stream_ref *ref, const stream_group *g, const stream_id *ids, size_t count);

/* These gather IDs into few commands. Call effect_flush when done, and before an ID comes up in a second way. */
typedef enum { GATHER_PENDING, GATHER_ACKED, GATHER_DELETED, GATHER_KINDS } gather_kind;
typedef struct {
    const stream_group *group;
    const stream_consumer *owner;
    int64_t time, deliveries;
    /* The effect carries LASTID. On replay that also tells a delivery from a second look at the consumer's own work. */
    bool with_position;
    bool waiting;
} gather_terms;
void effect_gather(const stream_ref *ref, gather_kind kind, const gather_terms *terms, stream_id id);
void effect_flush_gathered(const stream_ref *ref);

/* The entry is now pending as given; with no owner, it is released. */
static inline void effect_pending(const stream_ref *ref, const stream_group *g, pending_entry p, bool with_position) {
    if (!journal_wants_effects()) return;
    effect_gather(ref, GATHER_PENDING, &(gather_terms){g, p.owner, p.time, p.deliveries, with_position, false}, p.id);
}
/* The entry is now a waiting one. The group has passed it already. */
static inline void effect_waiting(const stream_ref *ref, const stream_group *g, stream_id id) {
    if (!journal_wants_effects()) return;
    effect_gather(ref, GATHER_PENDING, &(gather_terms){.group = g, .with_position = true, .waiting = true}, id);
}
static inline void effect_acked(const stream_ref *ref, const stream_group *g, stream_id id) {
    if (journal_wants_effects()) effect_gather(ref, GATHER_ACKED, &(gather_terms){.group = g}, id);
}
static inline void effect_deleted(const stream_ref *ref, stream_id id) {
    if (journal_wants_effects()) effect_gather(ref, GATHER_DELETED, &(gather_terms){0}, id);
}
static inline void effect_flush(const stream_ref *ref) {
    if (journal_wants_effects()) effect_flush_gathered(ref);
}
