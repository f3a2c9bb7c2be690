/* Reading replies, in RESP2 and RESP3. It knows no socket, copies nothing and allocates nothing.
 *
 * There are two steps. resp_measure checks outside bytes and finds where a reply ends. resp_next then walks that
 * reply and checks nothing, so it may also be given this server's own replies at once. */
#pragma once

#include "base/slice.h"

enum { RESP_MAX_LINE = 64 * 1024 };

/* How far an unfinished reply has been checked, so that one arriving in pieces is scanned once. All zero to begin
 * with, and again after each whole reply. */
typedef struct {
    size_t checked, items_left;
} resp_progress;

typedef enum {
    RESP_WHOLE,
    RESP_INCOMPLETE, /* call again with the same bytes and more */
    RESP_MALFORMED,
    RESP_TOO_BIG /* said as soon as a header announces it */
} resp_status;

/* Sets `*size` to the length of the reply at the front of `input`, which may be `most` at the most. */
resp_status resp_measure(slice input, size_t most, resp_progress *progress, size_t *size);
/* Moves the line at the front of `input` to `line`, less its CRLF. */
resp_status resp_cut_line(slice *input, slice *line);

typedef enum {
    /* With `text`. Doubles and big numbers are strings, as in RESP2. */
    RESP_STATUS,
    RESP_ERROR,
    RESP_STRING,
    /* With `number`. Booleans are 0 and 1, as in RESP2. */
    RESP_INTEGER,
    RESP_NULL,
    /* `number` items follow. Sets are arrays, and a map counts its keys and its values. */
    RESP_ARRAY,
    RESP_MAP,
    RESP_PUSH
} resp_kind;

typedef struct {
    resp_kind kind;
    int64_t number;
    slice text;
} resp_item;

/* A place in a whole reply. Never walk past the reply's last item. */
typedef struct {
    const char *at;
} resp_cursor;

/* The parts of resp_next. */
resp_item resp_next_of_version_3(resp_cursor *cursor);

ALWAYS_INLINE int64_t resp_next_number(resp_cursor *cursor) {
    const char *digit = cursor->at + 1;
    bool negative = *digit == '-';
    uint64_t magnitude = 0;
    for (digit += negative; *digit != '\r'; digit++) magnitude = magnitude * 10 + (uint64_t)(*digit - '0');
    cursor->at = digit + 2;
    return (int64_t)(negative ? 0 - magnitude : magnitude);
}

ALWAYS_INLINE slice resp_next_line(resp_cursor *cursor) {
    slice text = {cursor->at + 1, 0};
    while (text.ptr[text.len] != '\r') text.len++;
    cursor->at = text.ptr + text.len + 2;
    return text;
}

ALWAYS_INLINE slice resp_next_content(resp_cursor *cursor, int64_t size) {
    slice content = {cursor->at, (size_t)size};
    cursor->at += size + 2;
    return content;
}

/* The next value, or the header of an aggregate. Attributes are passed over. */
ALWAYS_INLINE resp_item resp_next(resp_cursor *cursor) {
    char mark = *cursor->at;
    if (mark == '$') {
        int64_t size = resp_next_number(cursor);
        if (size < 0) return (resp_item){.kind = RESP_NULL};
        return (resp_item){.kind = RESP_STRING, .text = resp_next_content(cursor, size)};
    }
    if (mark == ':') return (resp_item){.kind = RESP_INTEGER, .number = resp_next_number(cursor)};
    if (mark == '*') {
        int64_t count = resp_next_number(cursor);
        return count < 0 ? (resp_item){.kind = RESP_NULL} : (resp_item){.kind = RESP_ARRAY, .number = count};
    }
    if (mark == '+') return (resp_item){.kind = RESP_STATUS, .text = resp_next_line(cursor)};
    if (mark == '-') return (resp_item){.kind = RESP_ERROR, .text = resp_next_line(cursor)};
    return resp_next_of_version_3(cursor);
}

/* The same, but it also passes over all that an aggregate holds. */
resp_item resp_skip(resp_cursor *cursor);

static inline bool resp_is_aggregate(const resp_item *item) { return item->kind >= RESP_ARRAY; }
