#include "cmd/streams/stream_args.h"

#include "base/arena.h"
#include "exec/payload_wait.h"

bool stream_open_existing(call *c, slice key, stream_access access, stream_ref *ref) {
    if (!stream_open(c, key, access, ref)) return false;
    if (!ref->stream) call_fail(c, ERR_NO_SUCH_KEY);
    return ref->stream != NULL;
}

stream_group *stream_open_group(call *c, stream_ref *ref) {
    if (!stream_open(c, c->argv[1], FOR_READING, ref)) return NULL;
    stream_group *g = stream_ref_group(ref, c->argv[2]);
    if (g) return g;
    call_failf(c, "NOGROUP No such key '%.*s' or consumer group '%.*s'", NAME_ARGS(ref->key), NAME_ARGS(c->argv[2]));
    return NULL;
}

stream_group *stream_require_group(call *c, const stream_ref *ref) {
    stream_group *g = stream_ref_group(ref, c->argv[3]);
    if (g) return g;
    call_failf(c, "NOGROUP No such consumer group '%.*s' for key name '%.*s'", NAME_ARGS(c->argv[3]),
               NAME_ARGS(ref->key));
    return NULL;
}

bool arg_stream_position(call *c, size_t at, uint64_t missing_seq, stream_id *id) {
    if (arg_is(c, at, "-") || arg_is(c, at, "+")) {
        *id = arg_is(c, at, "-") ? STREAM_ID_MIN : STREAM_ID_MAX;
        return true;
    }
    return arg_is_stream_id(c, at, missing_seq, id) || call_fail(c, ERR_STREAM_ID);
}

static bool arg_bound(call *c, size_t at, bool is_end, stream_id *id) {
    uint64_t missing_seq = is_end ? UINT64_MAX : 0;
    if (!slice_starts_with(c->argv[at], SLICE("("))) return arg_stream_position(c, at, missing_seq, id);
    if (!stream_id_parse(slice_from(c->argv[at], 1), missing_seq, id)) return call_fail(c, ERR_STREAM_ID);
    if (is_end ? stream_id_decrement(id) : stream_id_increment(id)) return true;
    return call_failf(c, "ERR invalid %s ID for the interval", is_end ? "end" : "start");
}

bool arg_range_start(call *c, size_t at, stream_id *id) { return arg_bound(c, at, false, id); }
bool arg_range_end(call *c, size_t at, stream_id *id) { return arg_bound(c, at, true, id); }

bool arg_positive_count(call *c, size_t at, size_t *count) {
    int64_t number;
    if (!num_parse_i64(c->argv[at], &number) || number < 1) return call_fail(c, "ERR COUNT must be > 0");
    *count = (size_t)number;
    return true;
}

bool arg_consumer(call *c, size_t at) {
    if (likely(!stream_name_is_reserved(c->argv[at]))) return true;
    return call_failf(c, "ERR The consumer name '%.*s' is reserved", SLICE_ARGS(c->argv[at]));
}

id_list stream_leading_ids(const call *c, size_t at, size_t most) {
    stream_id *ids = arena_array(stream_id, most);
    size_t count = 0;
    while (count < most && arg_is_stream_id(c, at + count, 0, &ids[count])) count++;
    return (id_list){ids, count};
}

bool arg_stream_ids(call *c, size_t at, size_t count, id_list *ids) {
    *ids = stream_leading_ids(c, at, count);
    return ids->count == count || call_fail(c, ERR_STREAM_ID);
}

bool stream_need_payloads(call *c, const stream *s, id_list ids) {
    size_t mark = payloads_begin(c);
    for (size_t i = 0; mark != PAYLOADS_NO_MARK && i < ids.count; i++) fetch_need_entry(s, ids.items[i]);
    return payloads_end(c, mark);
}
