/* The request parser. It knows no socket and copies nothing: arguments are slices of the input. */
#pragma once

#include "base/words.h"

enum { REQUEST_MAX_ARGS = 1024 * 1024, REQUEST_MAX_LINE = 64 * 1024 };

/* Whatever the settings say: keys and elements have 32-bit lengths. */
#define REQUEST_MAX_BULK ((size_t)UINT32_MAX - 4096)

typedef struct {
    size_t max_args, max_bulk;
    bool unauthenticated; /* at most 10 arguments of 16 kB */
} request_limits;

/* For commands that a server wrote. */
#define REQUEST_UNLIMITED ((const request_limits){.max_args = INT32_MAX, .max_bulk = SIZE_MAX / 8})

/* How far an unfinished request has been checked, so that one arriving in pieces is scanned only twice. All zero to
 * begin with; keep one per input stream. */
typedef struct {
    size_t checked, args_left;
    size_t needed; /* no use in calling again with fewer bytes than this */
} request_progress;

/* Where arguments are collected. All zero is empty. Growth moves `items`. */
typedef struct {
    slice *items;
    size_t count, capacity;
    word_list inline_words;
    char error[64];
} request_args;

typedef enum {
    REQUEST_ARRAY,      /* well-formed RESP, fit to be passed on as it is */
    REQUEST_LOOSE,      /* an array whose bulks end in something other than CRLF, which 5.0 tolerates */
    REQUEST_INLINE,     /* its arguments last only until the next inline request is parsed */
    REQUEST_INCOMPLETE, /* call again with the same bytes and more */
    REQUEST_MALFORMED   /* args->error holds the text that follows "Protocol error: " */
} request_status;

/* Parses the request at the front of `input`, appends its arguments to `args` (none for a blank line or an empty
 * array), and sets `*size` to its length. */
request_status request_parse(slice input, const request_limits *limits, request_progress *progress, request_args *args,
                             size_t *size);

void request_args_free(request_args *args);
