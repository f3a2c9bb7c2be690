#include "cmd/streams/stream_annotation.h"

#include "cmd/streams/stream_support.h"
#include "stream/tokens.h"

void stream_annotation_applied(call *c, slice key) {
    stream_ref ref;
    if (!stream_open_existing(c, key, FOR_WRITING, &ref)) return;
    if (ref.stream->tokens) stream_upkeep_by(&ref, stream_tokens_expire(ref.stream, c->now));
    stream_changed(&ref, NULL, 0, NULL, 0);
}
