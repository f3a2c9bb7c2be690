/* What the stream commands share: opening the stream and the group that they name, and reading IDs. */
#pragma once

#include "broker/change.h"
#include "exec/call.h"

/* For "%.*s" in NOGROUP errors, which give names in full. */
#define NAME_ARGS(s) (int)min_size((s).len, INT32_MAX / 4), (s).ptr

#define ERR_STREAM_ID "ERR Invalid stream ID specified as stream command argument"

typedef enum { FOR_READING, FOR_WRITING } stream_access;

/* Like call_read and call_write. */
ALWAYS_INLINE bool stream_open(call *c, slice key, stream_access access, stream_ref *ref) {
    object *o;
    if (!(access == FOR_WRITING ? call_write : call_read)(c, key, TYPE_STREAM, &o)) return false;
    if (o) stream_tell_time(object_value(o), c->now);
    *ref = (stream_ref){c->db, key, o ? object_value(o) : NULL, c->now, stream_rules_in_force() && !call_is_replay(c)};
    return true;
}
/* The same, and a missing key is an error. */
bool stream_open_existing(call *c, slice key, stream_access access, stream_ref *ref);
/* The key and group in arguments 1 and 2. Returns NULL after replying with the error. */
stream_group *stream_open_group(call *c, stream_ref *ref);
/* The group in argument 3, as XGROUP and XINFO name it. Likewise. */
stream_group *stream_require_group(call *c, const stream_ref *ref);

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
/* The value of a COUNT. */
bool arg_positive_count(call *c, size_t at, size_t *count);
/* Refuses the names that stand for released and waiting entries. */
bool arg_consumer(call *c, size_t at);

/* Parses IDs from `at` on, up to `most` of them or the first word that is none. They are scratch. */
typedef struct {
    const stream_id *items;
    size_t count;
} id_list;
id_list stream_leading_ids(const call *c, size_t at, size_t most);
/* All or nothing. */
bool arg_stream_ids(call *c, size_t at, size_t count, id_list *ids);

/* Makes sure of those entries' fields. It returns as payloads_end does. */
bool stream_need_payloads(call *c, const stream *s, id_list ids);
