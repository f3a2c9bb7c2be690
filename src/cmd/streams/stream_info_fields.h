/* The named fields of XINFO's maps. */
#pragma once

#include "cmd/streams/stream_reply.h"
#include "stream/group.h"

static inline void field_int(reply *r, const char *name, int64_t value) {
    reply_text(r, name);
    reply_int(r, value);
}

static inline void field_count(reply *r, const char *name, uint64_t value) {
    field_int(r, name, value < INT64_MAX ? (int64_t)value : INT64_MAX);
}

static inline void field_if_known(reply *r, const char *name, int64_t value) {
    if (value != STREAM_UNKNOWN) {
        field_int(r, name, value);
        return;
    }
    reply_text(r, name);
    reply_null(r);
}

static inline void field_id(reply *r, const char *name, stream_id id) {
    reply_text(r, name);
    reply_stream_id(r, id);
}
