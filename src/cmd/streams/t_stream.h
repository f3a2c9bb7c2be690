/* Replying with a range of a stream, for a plain reader or on behalf of a consumer. */
#pragma once

#include "cmd/streams/stream_deliver.h"

enum {
    STREAM_RWR_REVERSE = 1 << 0,
    STREAM_RWR_EXCLUSIVE = 1 << 1, /* the range begins after `start` */
    STREAM_RWR_HISTORY = 1 << 2,   /* serve the consumer's pending list, and nothing else */
    STREAM_RWR_NOACK = 1 << 3      /* new entries do not become pending */
};

typedef struct {
    stream_id start, end;
    size_t count;
} stream_range;

/* Replies with an array of at most `range.count` entries and returns their number. With a reader, which may be NULL,
 * they are delivered to it. */
size_t streamReplyWithRange(reply *r, const stream_ref *ref, stream_range range, const stream_reader *reader,
                            unsigned flags);
