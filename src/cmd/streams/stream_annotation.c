#include "cmd/streams/stream_annotation.h"

#include "cmd/streams/stream_support.h"
#include "stream/notes.h"

bool stream_annotation_apply(call *c) {
    slice key, notes;
    stream_ref ref;
    if (!stream_notes_in_echo(c->argv[1], &key, &notes)) return false;
    if (!stream_open_existing(c, key, FOR_WRITING, &ref)) return true;
    const char *cause = stream_notes_apply(ref.stream, notes);
    if (cause) {
        call_failf(c, "ERR Bad notes for stream '%.*s': %s", SLICE_ARGS(key), cause);
        return true;
    }
    if (ref.stream->tokens) stream_upkeep_by(&ref, stream_tokens_expire(ref.stream, c->now));
    stream_changed(&ref, NULL, 0, NULL, 1);
    reply_ok(c->reply);
    return true;
}
