/* What the stream commands share: the stream at hand, its rules, and the record of a change to it. */
#pragma once

#include "base/checked.h"
#include "cmd/streams/stream_rules.h"
#include "exec/call.h"
#include "exec/gates.h"
#include "stream/cursor.h"
#include "stream/pending.h"

/* A stream in its place, for the length of one command or one visit by the upkeep. */
typedef struct {
    database *db;
    slice key;
    stream *stream; /* NULL if the key does not exist */
    int64_t now;
    bool heeds_rules;
} stream_ref;

/* INFO streams. */
typedef struct {
    uint64_t lost_undelivered, lost_pending, redelivered, dead_lettered, full_refusals;
} stream_counters;

extern stream_counters stream_stats;

/* For "%.*s" in NOGROUP errors, which give names in full. */
#define NAME_ARGS(s) (int)min_size((s).len, INT32_MAX / 4), (s).ptr

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

static inline bool stream_rules_in_force(void) { return !(gates_closed & (GATE_REPLICA | GATE_LOADING)); }

typedef enum { FOR_READING, FOR_WRITING } stream_access;

/* Like call_read and call_write. */
ALWAYS_INLINE bool stream_open(call *c, slice key, stream_access access, stream_ref *ref) {
    object *o;
    if (!(access == FOR_WRITING ? call_write : call_read)(c, key, TYPE_STREAM, &o)) return false;
    *ref = (stream_ref){c->db, key, o ? object_value(o) : NULL, c->now, stream_rules_in_force() && !call_is_replay(c)};
    return true;
}
/* The same, and a missing key is an error. */
bool stream_open_existing(call *c, slice key, stream_access access, stream_ref *ref);
/* The key and group in arguments 1 and 2. Returns NULL after replying with the error. */
stream_group *stream_open_group(call *c, stream_ref *ref);
/* The group in argument 3, as XGROUP and XINFO name it. Likewise. */
stream_group *stream_require_group(call *c, const stream_ref *ref);

static inline stream_group *stream_ref_group(const stream_ref *ref, slice name) {
    return ref->stream ? stream_group_find(ref->stream, name) : NULL;
}

/* Stores an empty stream under the missing key. */
void stream_create(stream_ref *ref);

/* Never NULL: with no rule, every option is absent. */
extern const stream_rule stream_no_rule;
static inline const stream_rule *stream_rule_for(const stream_ref *ref) {
    if (likely(!stream_rules.for_streams.count) || !ref->heeds_rules) return &stream_no_rule;
    const stream_rule *rule = stream_rules_find(&ref->stream->policy, ref->key, NULL);
    return rule ? rule : &stream_no_rule;
}
static inline const stream_rule *stream_group_rule_for(const stream_ref *ref, stream_group *g) {
    if (likely(!stream_rules.for_groups.count) || !ref->heeds_rules) return &stream_no_rule;
    const stream_rule *rule = stream_rules_find(&g->policy, ref->key, &g->member.name);
    return rule ? rule : &stream_no_rule;
}

/* Has the upkeep visit the stream no later than `when`. */
void stream_upkeep_by(const stream_ref *ref, int64_t when);
/* Has it visit when a timed rule may next have work, after a change to the stream or to `g`, which may be NULL. */
void stream_upkeep_reconsider(const stream_ref *ref, stream_group *g);

/* journal_record, for a change that is complete. `g` is the group that it concerns, or NULL. */
static inline void stream_changed(const stream_ref *ref, stream_group *g, unsigned signals, const char *event,
                                  size_t count) {
    journal_record(ref->db, ref->key, signals | (event ? SIGNAL_EVENT : 0), EVENT_STREAM, event, count);
    if (unlikely(stream_rules.any_timed)) stream_upkeep_reconsider(ref, g);
}

static inline stream_block_limits stream_configured_blocks(void) {
    return (stream_block_limits){(uint64_t)settings.stream_node_max_bytes, (uint64_t)settings.stream_node_max_entries};
}

/* The latest delivery time that has been idle for `min_idle` ms. */
static inline int64_t stream_due_by(int64_t now, int64_t min_idle) {
    return min_idle > 0 ? now - min_idle : PENDING_ANY_TIME;
}
static inline int64_t stream_ms_since(int64_t now, int64_t time) { return time < now ? now - time : 0; }
/* What replies show of a pending entry: a released one has an empty owner and the time 0. */
static inline slice pending_owner_name(const pending_entry *p) { return p->owner ? p->owner->member.name : SLICE(""); }
static inline int64_t pending_shown_time(const pending_entry *p) { return p->owner ? p->time : 0; }

/* Arguments. A bare "ms" has the sequence number 0, except as the end of a range. */
ALWAYS_INLINE bool arg_is_stream_id(const call *c, size_t at, uint64_t missing_seq, stream_id *id) {
    /* Redis logs IDs as they were typed. */
    return likely(stream_id_parse(c->argv[at], missing_seq, id)) ||
           (call_is_replay(c) && stream_id_parse_lax(c->argv[at], missing_seq, id));
}
static inline bool arg_stream_id(call *c, size_t at, stream_id *id) {
    return arg_is_stream_id(c, at, 0, id) || call_fail(c, ERR_STREAM_ID);
}
/* Also "-" and "+". */
bool arg_stream_position(call *c, size_t at, uint64_t missing_seq, stream_id *id);
/* Also "(ID", which is turned into the neighbouring ID. */
bool arg_range_start(call *c, size_t at, stream_id *id);
bool arg_range_end(call *c, size_t at, stream_id *id);
/* Refuses the name that stands for released entries. */
bool arg_consumer(call *c, size_t at);

/* Parses IDs from `at` on, up to `most` of them or the first word that is none. They last until the next call. */
typedef struct {
    const stream_id *items;
    size_t count;
} id_list;
id_list stream_leading_ids(const call *c, size_t at, size_t most);
/* All or nothing. */
bool arg_stream_ids(call *c, size_t at, size_t count, id_list *ids);

/* A buffer of records that one command collects and then works through. It keeps its memory for the next. */
enum { SCRATCH_KEPT_BYTES = 64 << 10 };
static inline void scratch_clear(buf *scratch) {
    if (unlikely(scratch->cap > SCRATCH_KEPT_BYTES)) buf_free(scratch);
    scratch->len = 0;
}
#define scratch_items(scratch, type) ((type *)(void *)(scratch)->data)
#define scratch_count(scratch, type) ((scratch)->len / sizeof(type))
#define scratch_push(scratch, type, ...) buf_add(scratch, (const type[]){__VA_ARGS__}, sizeof(type))

/* Each file's commands, for stream_commands_setup. */
extern const command_spec stream_add_commands[], stream_claim_commands[], stream_delete_commands[],
    stream_group_commands[], stream_info_commands[];
void stream_upkeep_setup(void);
